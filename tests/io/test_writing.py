"""Writing tables."""

import pandas as pd
import pytest

from manyarms.io.writing import write_csv


@pytest.mark.parametrize("fraction", ["", ".120", ".000120", ".000000001"])
def test_times_are_written_with_just_the_digits_that_their_column_needs(tmp_path, fraction):
    cells = [f"2024-05-31 00:00:00{fraction.translate(str.maketrans('12', '00'))}+00:00"]
    cells.append(f"2024-06-01 09:30:00{fraction}+00:00")
    write_csv(pd.DataFrame({"time": pd.to_datetime(cells, utc=True)}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["time", *cells]


def test_a_missing_time_is_written_as_a_blank(tmp_path):
    times = pd.to_datetime(["2024-05-31", None], utc=True)
    write_csv(pd.DataFrame({"time": times, "value": 1}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().endswith("+00:00,1\n,1\n")
