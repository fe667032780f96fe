"""What only a server can do to a study: restart, drop a reply, pool connections, round numbers."""

import socket
import threading
import uuid
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from servers import setting

import manyarms as ma
from manyarms import dueling, linear
from manyarms.study.storage import sql

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.usefixtures("interpreted")
ARMS = linear.Arms([[1, 0], [0, 1]], names=["x", "é"])


def create(url):
    return ma.Study.create(url, ARMS, linear.LinTS())


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 3])
def test_a_restart_in_mid_run_loses_no_result(own_server, workers):
    study, calls, turn = create(url := own_server.url()), [], threading.Lock()

    def evaluate(action):
        with turn:
            calls.append(len(calls))
            if len(calls) == 4:
                own_server.stop()
                threading.Timer(0.3, own_server.start).start()
            return calls[-1]

    study.run(evaluate, 10, workers, stop_when_decided=False)
    assert sorted(ma.Study.open(url).history()["value"]) == calls == list(range(10))
    assert study.pending() == []


@pytest.mark.slow
def test_if_the_server_stays_down_the_error_has_the_value_and_its_ticket_stays_open(
    own_server, monkeypatch
):
    monkeypatch.setattr(sql, "RECONNECT_SECONDS", 0.2)
    study = create(own_server.url())
    try:
        with pytest.raises(ma.StorageError, match=r"\{1: 91\.5\}") as caught:
            study.run(lambda action: own_server.stop() or 91.5, 5)
    finally:
        own_server.start()
    assert caught.value.results == {1: 91.5} and not isinstance(caught.value, ma.InputError)
    assert [ticket.id for ticket in study.pending()] == [1]


@pytest.mark.slow
def test_a_server_that_rounds_floats_and_has_no_encoding(own_server):
    study = create(url := own_server.url())
    study.tell(
        study.ask(available=["é"]),
        1 / 3,
        tags={"voter": "李"},
    )
    again = ma.Study.open(url)
    again.tell(1, 1 / 3)
    assert again.history()[["arm", "value", "voter"]].to_numpy().tolist() == [["é", 1 / 3, "李"]]


def test_behind_pgbouncer_in_transaction_mode():
    url = f"{setting('MANYARMS_TEST_PGBOUNCER')}?study={uuid.uuid4().hex}"
    studies = [create(url), *(ma.Study.open(url) for _ in range(3))]

    def work(study):
        for _ in range(15):
            study.tell(study.ask(), 1 / 3)

    threads = [threading.Thread(target=work, args=(study,)) for study in studies]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert ma.Study.open(url).history()["value"].tolist() == [1 / 3] * 60


class Relay:
    """Passes bytes to and from the test server, and can cut the line just after a COMMIT."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.target, self.listener = (
            (parts.hostname, parts.port),
            socket.create_server(("127.0.0.1", 0)),
        )
        self.url = url.replace(f":{parts.port}/", f":{self.listener.getsockname()[1]}/")
        self.cuts, self.stays_down, self.is_down = False, False, False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                if self.is_down:
                    client.close()
                    continue
                server = socket.create_connection(self.target)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if self.cuts and b"C\0\0\0\x0bCOMMIT" in data:
                    self.cuts, self.is_down = False, self.stays_down
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(postgres):
    relay = Relay(postgres)
    with relay.listener:
        yield relay


def test_a_write_whose_reply_is_lost_counts_once(relay):
    study = create(relay.url)
    for call in (lambda: study.observe("x", 1), study.ask, lambda: study.observe_many([("x", 2)])):
        relay.cuts = True
        call()
        assert not relay.cuts
    assert study.history()["value"].tolist() == [1, 2] and len(study.pending()) == 1


def test_a_retry_after_an_outage_that_hid_the_reply_counts_once(relay, monkeypatch):
    monkeypatch.setattr(sql, "RECONNECT_SECONDS", 0.1)
    study = create(relay.url)
    relay.cuts = relay.stays_down = True
    with pytest.raises(ma.StorageError, match="may have been stored"):
        study.observe("x", 1)
    relay.is_down = False
    study.observe("x", 1)
    assert study.result_count == 1
    study.observe("x", 1)
    assert study.result_count == 2


def test_one_database_holds_many_named_studies(postgres):
    with pytest.raises(ma.InputError, match="does not hold"):
        ma.Study.open(postgres)
    create(postgres + "&study=prices").observe("x", 1)
    ma.Study.create(postgres + "&study=Spring%20prompts", dueling.Items(["a", "b"]))
    with pytest.raises(ma.InputError, match=r"holds Spring prompts, prices; add \?study="):
        ma.Study.open(postgres)
    with pytest.raises(ma.InputError, match="did you mean 'prices'"):
        ma.Study.open(postgres + "&study=price")
    with pytest.raises(ma.InputError, match="already exists"):
        create(postgres + "&study=prices")
    with pytest.raises(ma.InputError, match="a study's name"):
        create(postgres + "&study=a%22;DROP")
    assert create(postgres).result_count == 0
    assert ma.Study.open(postgres + "&study=prices").result_count == 1
    assert ma.Study.open(postgres + "&study=Spring prompts").space.names == ("a", "b")


def test_libpq_words_and_jdbc_urls_are_understood(postgres):
    create(postgres + "&study=a").observe("x", 1)
    words = psycopg.conninfo.make_conninfo(**psycopg.conninfo.conninfo_to_dict(postgres))
    for location in (words + " study=a", f"jdbc:{postgres}&study=a"):
        assert ma.Study.open(location).result_count == 1


def test_a_database_that_publishes_all_its_tables(postgres):
    parts = psycopg.conninfo.conninfo_to_dict(postgres)
    name = "published_" + uuid.uuid4().hex
    url = psycopg.conninfo.make_conninfo(**parts | {"dbname": name, "options": None})
    with psycopg.connect(postgres, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            with psycopg.connect(url) as connection:
                connection.execute("CREATE PUBLICATION everything FOR ALL TABLES")
            create(url).close()
            for told in (1, 2):
                with ma.Study.open(url) as study:
                    study.tell(study.ask(), 1)
                assert study._journal.store.run("SELECT number FROM {snapshot}") == [(2 * told,)]
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
