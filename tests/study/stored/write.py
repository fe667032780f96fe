"""Writes the fixtures of one format. Run it with the release that wrote that format.

    python write.py FORMAT URL_OF_AN_EMPTY_DATABASE

Format 1 is from commit f2680bb, and formats 2 and 3 are from 676a2f9.
"""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np

import manyarms as ma
from manyarms import linear


def live(place, format_, stem):
    features = np.arange(100_100).reshape(-1, 20) % 7 / 8 if format_ == 3 else np.eye(3)
    with ma.Study.create(place, linear.Arms(features), linear.LinTS()) as study:
        for value in range(5):
            study.tell(study.ask().id, value / 4)
        study.observe(2, 0.125)
        if format_ == 1:
            study.cancel(study.ask().id)
            study.ask_many(2)
        else:
            study.amend(2, 7.0), study.retract(3), study.fail(4, "it boiled over")
            study.observe(1, 3.0, tags={"voter": "李"}, key="seen")
            study.cancel(study.ask_many(1, available=[0, 1], key="asked")[0])
            study.ask_sheet(f"{stem}-sheet.csv", 2)
        study.export(f"{stem}-export.csv")


if __name__ == "__main__":
    format_, url = int(sys.argv[1]), sys.argv[2]
    folder = Path(__file__).with_name(f"format-{format_}")
    live(file := folder / "lab.db", format_, folder / "sqlite")
    (folder / "lab.db.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    live(url, format_, folder / "postgres")
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    kept = [line for line in dump.split("\n") if not line.startswith(("--", "SE", "\\"))]
    text = "\n".join(kept).replace("public.", "")
    (folder / "lab.sql.gz").write_bytes(gzip.compress(text.encode()))
