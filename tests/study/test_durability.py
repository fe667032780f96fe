import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import manyarms as ma
from manyarms import dueling
from manyarms.core.jit.native import before_compiling
from manyarms.study.agent import Agent
from manyarms.study.storage import sqlite
from manyarms.study.storage.sql import SqlStore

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
@pytest.mark.slow
def test_eight_processes_lose_and_repeat_nothing(place):
    assert acknowledged(place, "together") == list(range(1, 201))
    assert sorted(ma.Study.open(place).history()["ticket"]) == list(range(1, 201))


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
@pytest.mark.slow
def test_two_hundred_kills_lose_nothing_and_leave_no_lock(place):
    told = acknowledged(place, "killed")
    study = ma.Study.open(place)
    history = study.history()
    assert len(told) > 20 and set(told) <= set(history["ticket"])
    assert history["ticket"].is_unique and (history["value"] == history["ticket"] % 2).all()
    assert study.ask().id == len(history) + len(study.pending())


@pytest.mark.parametrize("failure", [ma.StorageError("lost"), KeyboardInterrupt()])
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
            with pytest.raises(type(failure)):
                action()
    assert study.pending() == ma.Study.open(place).pending() == [ticket]
    assert study.ask_many(9) == twin.ask_many(9)


def test_a_full_disk_leaves_the_study_as_it_was(tmp_path):
    study, twin = create(tmp_path / "s.db", 3), create(None, 3)
    study._journal.store.run("PRAGMA max_page_count = 1")
    with pytest.raises(ma.StorageError, match="disk is full"):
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
    store.run("UPDATE manyarms_study SET format = 5")
    with pytest.raises(ma.InputError, match=r"format 5.*upgrade"):
        ma.Study.open(place)
    assert store.run("SELECT format FROM manyarms_study") == [(5,)]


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
    with pytest.raises((ma.InputError, ma.StorageError)) as caught:
        ma.Study.open(url)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None and caught.value.__context__ is None


def test_a_lost_connection_is_made_again(postgres):
    study, other = create(postgres, 2), ma.Study.open(postgres)
    ((backend,),) = study._journal.store.run("SELECT pg_backend_pid()")
    other._journal.store.run(f"SELECT pg_terminate_backend({backend}, 5000)")
    assert study.ask().id == 3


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


def script(code, folder, *arguments, **options):
    start = "import os, sys, manyarms as ma; ITEMS = ma.dueling.Items(['a', 'b'])\n"
    command = [sys.executable, "-c", start + code, *arguments]
    return subprocess.Popen(command, cwd=folder, text=True, stdout=subprocess.PIPE, **options)


def test_a_study_behind_a_link_that_is_copied_and_opened_elsewhere_loses_nothing(tmp_path):
    create(tmp_path / "real.db").close()
    (tmp_path / "link.db").symlink_to("real.db")
    study = ma.Study.open(tmp_path / "link.db")
    for step in range(8):
        if step == 3:
            shutil.copy(tmp_path / "real.db", tmp_path / "copy.db")
            script("ma.Study.open('real.db').close()", tmp_path).communicate()
        study.tell(study.ask(), 1)
    shutil.copy(tmp_path / "real.db", tmp_path / "copy.db")
    assert ma.Study.open(tmp_path / "copy.db").result_count == 8


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_the_file_alone_is_whole_after_a_sigterm(tmp_path):
    code = """study = ma.Study.create("s.db", ITEMS, ma.dueling.RoundRobin())
for _ in range(10): study.tell(study.ask(), 1)
os.kill(os.getpid(), 15)"""
    script(code, tmp_path).communicate()
    assert ma.Study.open(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")).result_count == 10


def test_closing_leaves_one_file(tmp_path):
    create(tmp_path / "s.db", 2).close()
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]


@pytest.mark.skipif(sys.platform == "win32", reason="permissions")
def test_a_read_only_folder_gives_status_and_history_but_takes_no_write():
    code = """ma.Study.create(None, ITEMS, results=[(("a", "b"), 1)]).history()
if os.geteuid() == 0:
    ma.Study.open(sys.argv[1]).status()  # imports, while they can be read
    os.setuid(65534)
for name in "new.db", "old.db":
    study = ma.Study.open(name)
    try:
        study.observe(study.space.names[:2], 1)
    except ma.StorageError:
        print(len(study.history()), len(study.status()) > 0)"""
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        (folder := Path(parent, "locked")).mkdir()
        create(folder / "new.db", 3).close()
        for place in (folder / "old.db", Path(parent, "spare.db")):
            shutil.copy(HERE / "stored" / "format-1" / "dueling.db", place)
        for path in (*folder.iterdir(), folder):
            path.chmod(0o555)
        quick = os.environ | {"NUMBA_DISABLE_JIT": "1"}
        output = script(code, folder, "../spare.db", env=quick).communicate()[0]
        assert output.split() == ["3", "True", "21", "True"]
        assert sorted(path.name for path in folder.iterdir()) == ["new.db", "old.db"]


def test_create_needs_no_hard_links(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    assert create(tmp_path / "s.db", 1).result_count == 1


@pytest.mark.parametrize(
    "location",
    [
        "host=127.0.0.1 port=1 user=me password=secret",
        "jdbc:postgresql://127.0.0.1:1/db?user=me&password=secret",
        "jdbc:mysql://127.0.0.1:1/db?password=secret",
        "jdbc:oracle:thin:me/secret@127.0.0.1:1",
        "Server=127.0.0.1;Password=secret",
        "me:secret@127.0.0.1",
        "sqlite:///:memory:",
        ":memory:",
        "",
    ],
)
def test_an_odd_location_shows_no_password_and_makes_no_file(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for call in (create, ma.Study.open):
        with pytest.raises((ma.InputError, ma.StorageError)) as caught:
            call(location)
        assert "secret" not in str(caught.value)
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_ctrl_c_ends_a_wait_for_the_lock(place, request):
    # A shell's background jobs start with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    study, holder = create(place, 1), ma.Study.open(place)._journal.store
    holder.begin()
    # Were the wait deaf, the ask would get the lock when this releases it.
    release = threading.Timer(5, holder.rollback)
    release.start()
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        study.ask()
    assert release.is_alive()
    release.cancel()
    holder.rollback()
    assert study.ask().id == 2


@contextlib.contextmanager
def held_until_notice(release, monkeypatch):
    """Gives the notices so far. The lock is released at the first."""
    notices, say = [], SqlStore.say_waiting

    def saying(store, cause):
        say(store, cause)
        notices.append(cause)
        release()

    monkeypatch.setattr(SqlStore, "say_waiting", saying)
    yield notices


@pytest.mark.parametrize("rows", [1, 3_000])
def test_an_unfinished_select_is_named_while_it_holds_up_a_write(
    tmp_path, monkeypatch, caplog, rows
):
    study = create(tmp_path / "s.db", 3)
    study._journal.store.run("PRAGMA cache_size = 1")
    monkeypatch.setattr(sqlite, "NOTICE_SECONDS", 0.1)
    monkeypatch.setattr(sqlite, "_LOCK_WAIT_SECONDS", 5)
    assert study._journal.store.run("PRAGMA cache_spill") == [(0,)]
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as browser:
        cursor = browser.execute("SELECT * FROM manyarms_events")
        with held_until_notice(cursor.close, monkeypatch) as notices:
            assert study.observe_many([(("a", "b"), 1)] * rows) == rows
    assert len(notices) == 1 and "s.db: another program is reading it" in caplog.text
    assert "unfinished SELECT" in caplog.text


def test_a_wait_for_another_writer_is_explained(place, monkeypatch, caplog):
    study, holder = create(place, 1), ma.Study.open(place)._journal.store
    monkeypatch.setattr(sqlite, "NOTICE_SECONDS", 0.1)
    holder.begin()
    with held_until_notice(holder.rollback, monkeypatch) as notices:
        assert study.ask().id == 2
    assert len(notices) == 1 and "Waiting for" in caplog.text


@pytest.mark.filterwarnings("ignore:pathlib.PurePath.as_uri")
def test_a_network_share_is_refused_as_that():
    with pytest.raises(ma.InputError, match=r"network share.*local disk"):
        sqlite.file_url(PureWindowsPath(r"\\server\share\s.db"))
    for local in (r"C:\lab\s.db", r"\\?\C:\lab\s.db"):
        assert sqlite.file_url(PureWindowsPath(local)) == "file:///C:/lab/s.db"


def test_threads_share_commits_and_one_mistake_spoils_no_other_write(place, monkeypatch):
    study, commits, commit = create(place), [], SqlStore.commit

    def slow(self, events, token):
        commits.append(len(events))
        time.sleep(0.003)
        commit(self, events, token)

    def work(_):
        ticket = study.ask()
        with pytest.raises(ma.UnknownTicket):
            study.tell(10**6, 1)
        study.tell(ticket, ticket.id % 2)
        study.tell(ticket, ticket.id % 2)

    monkeypatch.setattr(SqlStore, "commit", slow)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(80)))
    history = ma.Study.open(place).history()
    assert sorted(history["ticket"]) == list(range(1, 81))
    assert (history["value"] == history["ticket"] % 2).all() and max(commits) > 2


def test_others_write_while_code_compiles(place, monkeypatch):
    study, other, select = create(place, 1), ma.Study.open(place), Agent.select
    arrivals = [("a", "b")]

    def compiling(self, rng, context):
        if arrivals:
            before_compiling.get()()
            other.observe(arrivals.pop(), 1)  # would wait for ever, were the lock still held
        return select(self, rng, context)

    monkeypatch.setattr(Agent, "select", compiling)
    ticket = study.ask()
    assert other.pending() == [ticket] and study.result_count == 2
    assert study.ask() == other.pending()[-1]


def test_a_study_notices_an_older_copy_written_over_it(tmp_path):
    study = create(tmp_path / "s.db", 1)
    older = (tmp_path / "s.db").read_bytes()
    study.ask()
    (tmp_path / "s.db").write_bytes(older)
    with pytest.raises(ma.InputError, match="older copy"):
        study.ask()


def test_a_large_table_of_arms_comes_back_cell_for_cell(place):
    features = np.random.default_rng(0).normal(size=(25_001, 4))
    table = np.vstack([np.array(list("abcd"), object), features.astype(object)])
    table[7] = "text", 3, None, True
    arms = ma.linear.Arms(features, conditions=table)
    ma.Study.create(place, arms, ma.linear.LinTS()).close()
    with ma.Study.open(place) as study:
        assert len(study._journal.store.plan()) < 2 * 11 * features.size + 10_000
        np.testing.assert_array_equal(study.space.features, features)
        assert repr(study.space.conditions.tolist()) == repr(table.tolist())
        assert study.ask(available=[6]).conditions == {"a": "text", "b": 3, "c": None, "d": True}
