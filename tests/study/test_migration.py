"""Studies that earlier releases wrote."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms.study.storage.schema import FORMAT

pytestmark = pytest.mark.usefixtures("interpreted")
STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def killed(tmp_path):
    """All but one of its results are in the write-ahead log. Only y pays."""
    for name in ("killed.db", "killed.db-wal"):
        shutil.copy(STORED / name, tmp_path)
    return tmp_path / "killed.db"


def assert_goes_on(study):
    assert study.result_count == 32 and [ticket.id for ticket in study.pending()] == [3]
    study.tell(3, 3.0, tags={"voter": "v"})
    assert [ticket.action for ticket in study.ask_many(3)] == ["y"] * 3
    for key in study.history().query("arm == 'y'")["id"]:
        study.amend(key, -3.0)
    assert study.ask().action != "y"


@pytest.mark.filterwarnings("ignore:this version of")
@pytest.mark.parametrize("name", ["linear", "continuous", "dueling"])
def test_it_opens_whole(tmp_path, name):
    study = ma.Study.open(shutil.copy(STORED / f"{name}.db", tmp_path))
    study.export(tmp_path / "now.csv")
    exports = tmp_path / "now.csv", STORED / f"{name}.csv"
    now, then = (pd.read_csv(each, parse_dates=["time"]) for each in exports)
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert [ticket.id for ticket in study.pending()] == [22]
    study.tell(22, 1.0)
    assert study.ask().id == 23 and study.recommend().results == 22
    assert ma.Study.open(tmp_path / f"{name}.db").id == study.id


def test_a_killed_study_keeps_what_was_in_its_write_ahead_log(killed, tmp_path):
    with ma.Study.open(killed):
        shutil.copy(killed, tmp_path / "alone.db")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alone.db", "killed.db"]
    assert_goes_on(ma.Study.open(tmp_path / "alone.db"))


def test_a_stray_write_ahead_log_is_not_overwritten(killed):
    killed.unlink()
    with pytest.raises(ma.InputError, match="-wal is part of a study"):
        ma.Study.create(killed, ma.dueling.Items(["a", "b"]))


KILLER = """
import os, sys, manyarms as ma
from manyarms.catalogue import catalogue
from manyarms.study.storage.sql import SqlStore
run = SqlStore.run
# So that no child has anything to import.
catalogue(), ma.Study.create(None, ma.linear.Arms(names=["x", "y"]))
for place, path in enumerate(sys.argv[1:]):
    if pid := os.fork():
        os.waitpid(pid, 0)
        continue
    def dying(store, sql, *values, left=[place], **options):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), 9)
        if sql == "BEGIN IMMEDIATE":
            run(store, "PRAGMA cache_spill = ON")
            run(store, "PRAGMA cache_size = 1")  # so that changes reach the file before the commit
        return run(store, sql, *values, **options)
    SqlStore.run = dying
    ma.Study.open(path)
    print("finished", flush=True)
    os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_migration_killed_before_any_statement_loses_nothing(killed, tmp_path):
    copies = [tmp_path / f"{place}.db" for place in range(36)]
    for copy in copies:
        shutil.copy(killed, copy), shutil.copy(f"{killed}-wal", f"{copy}-wal")
    command = [sys.executable, "-c", KILLER, *copies]
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert 1 <= Counter(output.split())[b"finished"] < 10
    for copy in copies:
        assert ma.Study.open(copy).result_count == 32
    assert_goes_on(ma.Study.open(copies[12]))


def restored(place, format_):
    """What stored/write.py made with the code of that format, at a new place."""
    stem = STORED.with_name(f"format-{format_}") / "lab"
    if isinstance(place, Path):
        place.write_bytes(gzip.decompress(stem.with_suffix(".db.gz").read_bytes()))
        return stem.with_name("sqlite")
    import psycopg

    with psycopg.connect(place) as connection:
        connection.execute(gzip.decompress(stem.with_suffix(".sql.gz").read_bytes()))
    return stem.with_name("postgres")


@pytest.mark.parametrize("format_", [1, 2, 3])
def test_each_earlier_format_opens_whole_and_goes_on(place, format_, tmp_path):
    written = restored(place, format_)
    with ThreadPoolExecutor(3) as pool:
        study, *others = pool.map(ma.Study.open, [place] * 3)
    assert {each.id for each in others} == {study.id}
    assert study._journal.store.run("SELECT format FROM manyarms_study") == [(FORMAT,)]
    then = pd.read_csv(f"{written}-export.csv", parse_dates=["time"], dtype={"voter": object})
    then = then.drop(columns="study", errors="ignore")
    now = study.history()[then.columns].astype(then.dtypes)
    pd.testing.assert_frame_equal(now, then)
    if format_ == 3:
        features = np.arange(100_100).reshape(-1, 20) % 7 / 8
        np.testing.assert_array_equal(study.space.features, features)
    assert [ticket.id for ticket in study.pending()] == [7, 8]
    study.tell(7, 1.0, tags={"voter": "v"}), study.amend(1, 9.0)
    assert study.ask().id == 9 and ma.Study.open(place).result_count == len(then) + 1


def test_sheets_exports_and_keys_from_before_the_upgrade_are_known(place, tmp_path):
    written = restored(place, 2)
    study = ma.Study.open(place)
    export = shutil.copy(f"{written}-export.csv", tmp_path)
    assert study.observe_many(export) == 0
    assert study.observe(1, 3.0, tags={"voter": "李"}, key="seen") == -15
    assert study.ask(available=[0, 1], key="asked").id == 6
    for call in (lambda: study.ask(key="asked"), lambda: study.observe(1, 3.0, key="seen")):
        with pytest.raises(ma.Conflict, match="used for another"):
            call()
    sheet = pd.read_csv(f"{written}-sheet.csv").assign(value=[1, None])
    sheet.loc[2, ["arm", "value"]] = 2, 5
    assert [study.tell_sheet(sheet) for _ in range(2)] == [(1, 1, 0), (0, 0, 2)]
    assert study.failures()["reason"].tolist() == ["it boiled over"]

    of_a_copy = pd.read_csv(export).assign(time="2020-01-01 00:00:00+00:00")
    with pytest.raises(ma.Conflict, match="copy that has gone its own way"):
        study.observe_many(of_a_copy)
    other = ma.Study.create(None, study.space, results=export)
    study.export(export)
    assert other.observe_many(export) == 3  # the sheet's two rows, and the failure


def test_copies_that_parted_before_the_upgrade_are_told_apart(tmp_path):
    paths = [tmp_path / "one.db", tmp_path / "other.db"]
    for seconds, path in enumerate(paths):
        restored(path, 2)
        with closing(sqlite3.connect(path)) as old, old:
            old.execute(
                "INSERT INTO manyarms_events (number, kind, time, action, value) "
                "VALUES (20, 'observe', ?, '0', 1)",
                (2e9 + seconds,),
            )
    one, other = map(ma.Study.open, paths)
    other.export(tmp_path / "out.csv")
    assert [one.observe_many(tmp_path / "out.csv") for _ in range(2)] == [1, 0]


def test_a_role_that_cannot_upgrade_a_study_is_told_who_can(postgres):
    restored(postgres, 2)
    with pytest.raises(ma.StorageError, match="the role that owns its tables opens it"):
        ma.Study.open(postgres + "%20-cdefault_transaction_read_only%3Don")
    assert ma.Study.open(postgres).result_count == 5
