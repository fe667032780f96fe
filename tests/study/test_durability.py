import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import manyarms as ma
from manyarms import dueling
from manyarms.study.storage.store import SqlStore

pytestmark = pytest.mark.usefixtures("interpreted")
HERE = Path(__file__).parent


def create(place, steps=0):
    study = ma.Study.create(place, dueling.Items(["a", "b", "c", "d"]), dueling.DoubleThompson())
    for _ in range(steps):
        ticket = study.ask()
        study.tell(ticket.id, ticket.id % 2)
    return study


def acknowledged(place, mode):
    create(place).close()
    output = subprocess.check_output([sys.executable, HERE / "workers.py", place, mode])
    return sorted(map(int, output.split()))


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_eight_processes_lose_and_repeat_nothing(place):
    assert acknowledged(place, "together") == list(range(1, 201))
    assert sorted(ma.Study.open(place).history()["ticket"]) == list(range(1, 201))


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_two_hundred_kills_lose_nothing_and_leave_no_lock(place):
    told = acknowledged(place, "killed")
    study = ma.Study.open(place)
    history = study.history()
    assert len(told) > 20 and set(told) <= set(history["ticket"])
    assert history["ticket"].is_unique and (history["value"] == history["ticket"] % 2).all()
    assert study.ask().id == len(history) + len(study.pending())


@pytest.mark.parametrize("failure", [ma.InputError, KeyboardInterrupt])
def test_a_failed_commit_leaves_the_study_as_it_was(place, failure, monkeypatch):
    study, twin = create(place, 5), create(None, 5)
    ticket, run = study.ask(), SqlStore.run
    assert ticket == twin.ask()

    def failing(self, sql, *values, **options):
        if sql == "COMMIT":
            raise failure
        return run(self, sql, *values, **options)

    with monkeypatch.context() as patch:
        patch.setattr(SqlStore, "run", failing)
        for action in (
            study.ask,
            lambda: study.tell(ticket.id, 1),
            lambda: study.cancel(ticket.id),
        ):
            with pytest.raises(failure):
                action()
    assert study.pending() == ma.Study.open(place).pending() == [ticket]
    assert study.ask_many(9) == twin.ask_many(9)


def test_a_full_disk_leaves_the_study_as_it_was(tmp_path):
    study, twin = create(tmp_path / "s.db", 3), create(None, 3)
    study._journal.store.run("PRAGMA max_page_count = 1")
    with pytest.raises(ma.InputError, match="disk is full"):
        study.ask_many(500)
    assert study.pending() == []
    assert study.ask_many(500) == twin.ask_many(500)


def test_create_never_replaces_a_study(place):
    create(place, 2).close()
    with pytest.raises(ma.InputError, match="already"):
        create(place)
    assert len(ma.Study.open(place).history()) == 2


def test_a_newer_format_is_refused_untouched(place):
    study = create(place, 2)
    store = study._journal.store
    store.run("UPDATE manyarms_study SET format = 2")
    with pytest.raises(ma.InputError, match=r"format 2.*upgrade"):
        ma.Study.open(place)
    assert store.run("SELECT format FROM manyarms_study") == [(2,)]


def test_a_gap_in_the_log_is_noticed(place):
    create(place, 3)._journal.store.run("DELETE FROM manyarms_events WHERE number = 2")
    with pytest.raises(ma.InputError, match="events are missing"):
        ma.Study.open(place)


@pytest.mark.parametrize("kind", ["half", "last byte", "empty", "text", "other database"])
def test_a_truncated_or_foreign_file_is_refused_untouched(tmp_path, kind):
    create(tmp_path / "whole.db", 100).close()
    whole, path = (tmp_path / "whole.db").read_bytes(), tmp_path / "bad.db"
    contents = {"half": whole[: len(whole) // 2], "last byte": whole[:-1], "text": b"a,b\n" * 99}
    path.write_bytes(contents.get(kind, b""))
    if kind == "other database":
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE theirs (x)")
    before = path.read_bytes()
    with pytest.raises(ma.InputError, match=r"bad\.db.*(damaged|not hold a manyarms study)"):
        ma.Study.open(path)
    with pytest.raises(ma.InputError, match="already exists"):
        create(path)
    assert path.read_bytes() == before


def test_a_missing_file_is_not_created(tmp_path):
    with pytest.raises(ma.InputError, match="no such file"):
        ma.Study.open(tmp_path / "absent.db")
    with pytest.raises(ma.InputError, match="cannot create"):
        create(tmp_path / "absent" / "s.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2%zz", "hunter2@x", "x/hunter2", "[hunter2"]
)
def test_no_message_shows_a_password(postgres, password):
    scheme, address = postgres.split("://")
    url = f"{scheme}://nobody:{password}@{address.rpartition('@')[2]}"
    with pytest.raises(ma.InputError) as caught:
        ma.Study.open(url)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None and caught.value.__context__ is None


def test_a_lost_connection_is_made_again(postgres):
    study, other = create(postgres, 2), ma.Study.open(postgres)
    ((backend,),) = study._journal.store.run("SELECT pg_backend_pid()")
    other._journal.store.run(f"SELECT pg_terminate_backend({backend}, 5000)")
    with pytest.raises(ma.InputError, match="PostgreSQL database"):
        study.ask()
    assert study.ask().id == 3


@pytest.mark.filterwarnings("ignore:this version of")
@pytest.mark.parametrize("name", ["linear", "continuous", "dueling"])
def test_a_study_stored_in_format_1_opens_whole(tmp_path, name):
    stored = HERE / "stored" / "format-1"
    study = ma.Study.open(shutil.copy(stored / f"{name}.db", tmp_path))
    study.export(tmp_path / "now.csv")
    exports = tmp_path / "now.csv", stored / f"{name}.csv"
    pd.testing.assert_frame_equal(*(pd.read_csv(each, parse_dates=["time"]) for each in exports))
    assert [ticket.id for ticket in study.pending()] == [22]
    study.tell(22, 1.0)
    assert study.ask().id == 23 and study.recommend().results == 22


FORKING = """
import os, manyarms as ma
study = ma.Study.create("s.db", ma.dueling.Items(["a", "b"]), ma.dueling.DoubleThompson())
study.ask()
reader, writer = os.pipe()
if pid := os.fork():
    study.close()
    os.write(writer, b"closed")
    os.waitpid(pid, 0)
else:
    study.ask()
    os.read(reader, 1)
    study.ask_many(10)
    os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_forked_child_loses_nothing_when_its_parent_closes(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True)
    assert len(ma.Study.open(tmp_path / "s.db").pending()) == 12


def test_copying_the_open_file_loses_nothing(tmp_path):
    study = create(tmp_path / "s.db", 1)
    shutil.copytree(tmp_path, tmp_path / "copy")
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "manyarms", "study", "ask", tmp_path / "s.db"])
        study.ask_many(3)
    study.close()
    assert [t.id for t in ma.Study.open(tmp_path / "s.db").pending()] == list(range(2, 10))


def test_a_backup_carries_on_as_the_study_does(place, tmp_path):
    study = create(place, 9)
    study.backup(tmp_path / "backup.db")
    assert ma.Study.open(tmp_path / "backup.db").ask_many(5) == study.ask_many(5)


def test_a_study_notices_that_its_file_was_replaced(tmp_path):
    old = create(tmp_path / "s.db", 3)
    old.close()
    (tmp_path / "s.db").unlink()
    new = create(tmp_path / "s.db")
    with pytest.raises(ma.InputError, match="now holds another study"):
        old.ask()
    assert new.ask().id == 1
