"""The endpoints, called within this process."""

import base64
import inspect
import io
import mimetypes
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.study import agent

pytest.importorskip("fastapi")
from starlette.testclient import TestClient

from manyarms.service import access, ballots
from manyarms.service.app import application
from manyarms.service.hosting import host_all

OWNER = {"Authorization": "Bearer owner"}
BOX = continuous.Box({"price": (10, 100), "plan": ["basic", "pro"]})
SECRETS = dueling.Items({"alpha": "One <b>text</b>", "bravo": "Another", "charlie": "A third"})


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(agent, "is_compiled", lambda state: False)
    with ExitStack() as stack:

        def start(space, policy=None, **options):
            study = ma.Study.create(tmp_path / "s.db", space, policy, **options)
            other = ma.Study.create(tmp_path / "other.db", SECRETS)
            hosted = host_all([study, other], "owner", 600)
            app = application(hosted, "owner")
            client = TestClient(app, "http://testserver/api/studies/s/", headers=OWNER)
            client.voting = {"Authorization": f"Bearer {hosted['s'].voting_token}"}
            client.hosted = hosted["s"]
            return stack.enter_context(client), study

        yield start


def test_a_whole_study(serve, tmp_path):
    client, study = serve(BOX)
    assert client.get("recommend").status_code == 409
    first = client.post("ask", json={}).json()
    assert (first["id"], first["probability"], list(first["action"])) == (1, None, list(BOX.axes))
    batch = client.post("ask_many", json={"count": 4, "distinct": True}).json()
    for path, body in (
        ("tell", {"id": 1, "value": 915, "tags": {"by": "=Ana"}}),
        ("amend", {"id": 1, "value": 91.5}),
        ("tell", {"id": 2, "value": 1}),
        ("retract", {"id": 2}),
        ("fail", {"id": 3, "reason": "no stock"}),
        ("cancel", {"id": 4}),
        ("observe", {"cells": ["20,5", "pro"], "value": 3}),
        ("observe_many", {"results": [{"action": first["action"], "value": 4}]}),
    ):
        assert client.post(path, json=body).status_code == 200, path
    assert client.get("pending").json() == batch[3:]
    assert client.post("expire", json={"older_than": 0, "value": 0}).json() == {"count": 1}
    assert study.history()["value"].tolist() == [91.5, 3, 4, 0]
    assert client.get("history?last=3").json()[0]["price"] == 20.5
    verdict = client.get("recommend").json()
    assert (verdict["action"], verdict["results"]) == (study.recommend().action, 4)
    assert len(client.get("status").json()) == len(study.status())
    assert client.get("plot").content.startswith(b"\x89PNG")
    assert pd.read_csv(io.BytesIO(client.get("export").content))["by"][0] == "'=Ana"
    (tmp_path / "copy.db").write_bytes(client.get("backup").content)
    assert ma.Study.open(tmp_path / "copy.db").result_count == 4


def test_members_are_added_and_retired(serve):
    client, _ = serve(linear.Arms([[1, 0], [0, 1]], names=["x", "y"]), linear.LinTS())
    client.post("add", json={"name": "z", "features": [1, 1]})
    client.post("retire", json={"names": ["x"]})
    assert client.post("ask", json={"available": ["x", "z"]}).json()["action"] == "z"


def test_a_verdict_for_one_context(serve):
    client, _ = serve(linear.ContextArms(["x", "y"], categories=["country"]))
    results = [
        {"action": arm, "context": {"country": country}, "value": (arm == "x") == (country == "fr")}
        for arm in "xy"
        for country in ("fr", "de")
    ]
    client.post("observe_many", json={"results": results * 30})
    for country, best in (("fr", "x"), ("de", "y")):
        query = {"context": f'{{"country": "{country}"}}'}
        assert client.get("recommend", params=query).json()["action"] == best
    assert {row["country"] for row in client.get("status?by=country").json()} == {"fr", "de"}
    assert client.get("recommend?context=fr").status_code == 422


def test_a_retry_with_its_key_counts_once(serve):
    client, study = serve(SECRETS)
    vote = {"action": ["alpha", "bravo"], "winner": "bravo"}
    for path, body in (("ask", {}), ("observe", vote), ("observe_many", {"results": [vote] * 2})):
        replies = [client.post(path, json=body, headers={"Idempotency-Key": path}) for _ in "12"]
        assert replies[0].json() == replies[1].json() and replies[1].status_code == 200
    assert (len(study.pending()), study.result_count) == (1, 3)


def test_a_key_is_refused_for_other_contents(serve):
    client, study = serve(linear.Arms(names=["A", "B"]))
    rows = [[{"action": "A", "value": value}] * 3 for value in (1, 2)]
    for path, first, other in (
        ("observe_many", {"results": rows[0]}, {"results": rows[1]}),
        ("ask", {"available": ["A"]}, {"available": ["B"]}),
    ):
        for body, status in ((first, 200), (other, 409), (first, 200)):
            reply = client.post(path, json=body, headers={"Idempotency-Key": path})
            assert reply.status_code == status
    assert (study.history()["value"].tolist(), len(study.pending())) == ([1] * 3, 1)


# What HTTP calls an argument, if not by its own name. A download stands for a place to write to.
SPELLED = {"ticket": "id", "key": "Idempotency-Key", "path": "format", "location": "name"}
WITHOUT_AN_ENDPOINT = {"create", "open", "close", "run", "display", "leaderboard"}
# Sheets are files on the caller's machine. A filled-in one is sent to observe_many.
WITHOUT_AN_ENDPOINT |= {"ask_sheet", "tell_sheet"}


def test_each_endpoint_takes_every_argument_of_its_method(serve):
    client, _ = serve(BOX)
    document = client.get("http://testserver/openapi.json").json()
    for name, method in inspect.getmembers(ma.Study, inspect.isroutine):
        if name.startswith("_") or name in WITHOUT_AN_ENDPOINT:
            continue
        (endpoint,) = document["paths"][f"/api/studies/{{name}}/{name}"].values()
        taken = {each["name"] for each in endpoint["parameters"]}
        if "requestBody" in endpoint:
            body = endpoint["requestBody"]["content"]["application/json"]["schema"]
            if "$ref" in body:
                body = document["components"]["schemas"][body["$ref"].rpartition("/")[2]]
            taken |= set(body["properties"])
        arguments = list(inspect.signature(method).parameters)[1:]
        assert {SPELLED.get(each, each) for each in arguments} <= taken, name


def test_a_late_click_replaces_the_zero(serve):
    client, study = serve(linear.Arms(names=["A", "B"]))
    assert client.post("ask", json={"tags": {"user": 2**62 + 1}}).json()["tags"]["user"] % 2
    client.post("ask_many", json={"count": 1, "tags": {"staff": True}})
    expiring = {"older_than": 0, "value": 0, "tagged": "user"}
    assert client.post("expire", json=expiring).json() == {"count": 1}
    click = {"id": 1, "value": 1, "tags": {"page": "cart"}}
    assert "late=True" in client.post("tell", json=click).json()["error"]
    assert [client.post("tell", json=click | {"late": True}).status_code for _ in "12"] == [200] * 2
    (row,) = client.get("history").json()
    assert (row["value"], row["user"], row["page"]) == (1, 2**62 + 1, "cart")
    assert [ticket.tags for ticket in study.pending()] == [{"staff": True}]


def test_a_file_is_observed_with_its_options(serve):
    client, study = serve(linear.Arms(names=["A", "é"]))

    def observe(name, data, **options):
        file = {"name": name, "base64": base64.b64encode(data).decode()}
        return client.post("observe_many", json={"results": file, **options}).json()

    log = "page~paid\né~3\nA~\n".encode("cp1252")
    assert observe("log.txt", log)["error"].startswith("log.txt: the file is not utf-8")
    options = {"columns": {"arm": "page", "value": "paid"}, "encoding": "cp1252", "separator": "~"}
    assert observe("log.txt", log, **options)["count"] == 1
    assert "results" in observe("../log.txt", log, **options)["error"]
    again = observe("out.xlsx", client.get("export?format=xlsx").content)
    assert again["count"] == 0 and "Skipped 1 row that the study already holds." in again["notes"]
    assert study.history()[["arm", "value"]].to_numpy().tolist() == [["é", 3]]


def test_a_failed_trial_is_listed_and_exported(serve):
    client, study = serve(BOX)
    ticket = study.ask()
    (shown,) = client.get("pending?rounded=true").json()
    assert shown["action"] == ticket.action | {"price": round(ticket.action["price"], 2)}
    client.post("fail", json={"id": 1, "reason": "no stock"})
    (row,) = client.get("failures").json()
    assert (row["price"], row["reason"]) == (ticket.action["price"], "no stock")
    assert pd.read_csv(io.BytesIO(client.get("export").content))["failure"][0] == "no stock"


def test_scripts_keep_their_type_whatever_the_system_says(serve):
    for ending in (".js", ".css"):
        mimetypes.add_type("text/plain", ending)
    client, _ = serve(BOX)
    for name, kind in (("owner.js", "text/javascript"), ("style.css", "text/css")):
        assert kind in client.get(f"http://testserver/pages/{name}").headers["content-type"]


def test_each_refusal_has_its_status_and_changes_nothing(serve, monkeypatch):
    client, study = serve(BOX)
    study.tell(study.ask(), 1), study.ask()
    chunks = (b" " * 2**16 for _ in range(17))
    for status, path, options in (
        (401, "ask", {"headers": {"Authorization": ""}}),
        (401, "ask", {"headers": {"Authorization": "Bearer owne"}}),
        (404, "../t/ask", {}),
        (404, "tell", {"json": {"id": 3, "value": 1}}),
        (409, "tell", {"json": {"id": 1, "value": 2}}),
        (413, "ask", {"content": b" " * (2**20 + 1)}),
        (413, "ask", {"content": chunks}),
        (422, "tell", {"json": {"id": 2, "valeu": 2}}),
        (422, "tell", {"json": {"id": 2, "value": "2"}}),
        (422, "tell", {"content": b'{"id": 2, "value": NaN}'}),
        (422, "tell", {"content": b"[" * 100_000}),
        (422, "tell", {"content": b"\xff"}),
        (422, "ask", {"json": {"context": {"a": 1}}}),
    ):
        reply = client.post(path, **options)
        assert (reply.status_code, list(reply.json())) == (status, ["error"]), options
    study._journal.store.run("PRAGMA query_only = ON")
    assert client.post("tell", json={"id": 2, "value": 2}).status_code == 503
    assert (study.result_count, len(study.pending())) == (1, 1)


def test_a_voting_token_can_only_vote_and_sees_no_name(serve):
    client, study = serve(SECRETS)
    paths = client.get("http://testserver/openapi.json").json()["paths"]
    for path, methods in paths.items():
        for name in ("s", "other"):
            if "ballots" not in path or name == "other":
                url = "http://testserver" + path.format(name=name, ballot=1, side=0)
                assert client.request(*methods, url, headers=client.voting).status_code == 401
    reply = client.post("ballots", json={"voter": "Ana"}, headers=client.voting)
    assert not any(name in reply.text for name in SECRETS.names)
    assert {side["text"] for side in reply.json()["sides"]} < {
        "One <b>text</b>",
        "Another",
        "A third",
    }

    def answer(ticket, choice, **more):
        body = {"voter": "Ana", "seal": reply.json()["seal"], "choice": choice, **more}
        return client.post(f"ballots/{ticket}", json=body, headers=client.voting).status_code

    assert answer(study.ask().id, "first") == 404
    assert [answer(1, "first"), answer(1, "first"), answer(1, "second")] == [200, 200, 409]
    assert [answer(1, "undo"), answer(1, "undo"), study.result_count] == [200, 200, 0]
    assert answer(1, "first", again=True) == 200
    assert study.history()[["value", "voter"]].to_numpy().tolist() == [[1, "Ana"]]


def test_only_ballots_expire_and_a_vote_on_an_expired_one_still_counts_once(serve):
    client, study = serve(SECRETS)
    ballot, own = client.post("ballots", json={"voter": "Ana"}).json(), study.ask()
    client.hosted.box.patience = 0
    client.hosted.box.expire()
    assert study.pending() == [own]
    for _ in range(2):
        body = {"voter": "Ana", "seal": ballot["seal"], "choice": "tie"}
        assert client.post("ballots/1", json=body).status_code == 200
    assert study.history()[["value", "voter"]].to_numpy().tolist() == [[0.5, "Ana"]]


def test_open_ballots_and_request_rates_are_limited(serve, monkeypatch):
    client, _ = serve(SECRETS)
    monkeypatch.setattr(access, "time", SimpleNamespace(monotonic=lambda: 1.0))
    replies = [client.post("ballots", json={"voter": "Ana"}) for _ in range(100)]
    statuses = [reply.status_code for reply in replies]
    assert statuses == [200] * ballots.OPEN_FOR_A_VOTER + [429] * 90
    assert "pairs open" in replies[20].text and "30 requests a second" in replies[-1].text
    assert client.post("ballots", json={"voter": "Ben"}).status_code == 200


def test_a_listed_file_is_served_without_its_name_and_cannot_run(serve, tmp_path):
    for name in ("alpha", "bravo"):
        (tmp_path / f"{name}.svg").write_text("<svg><script>alert(1)</script></svg>")
    client, _ = serve(
        dueling.Items({name: tmp_path / f"{name}.svg" for name in ("alpha", "bravo")})
    )
    ballot = client.post("ballots", json={"voter": "Ana"}).json()
    reply = client.get("ballots/1/0", headers={"Seal": ballot["seal"]})
    assert reply.text.startswith("<svg>") and reply.headers["content-disposition"] == "attachment"
    assert reply.headers["content-security-policy"].startswith("sandbox;")
    assert client.get("ballots/1/0", headers={"Seal": "guess"}).status_code == 404
    assert client.get("http://testserver/pages/..%2Fapp.py").status_code == 404


def test_another_site_is_allowed_nothing(serve):
    client, _ = serve(BOX)
    asking = {"Origin": "http://elsewhere.test", "Access-Control-Request-Method": "POST"}
    for reply in (client.options("ask", headers=asking), client.get("status", headers=asking)):
        assert not any(name.startswith(("access-control", "set-cookie")) for name in reply.headers)
    policy = client.get("http://testserver/vote").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    ("space", "policy"),
    [
        (dueling.Points(2), dueling.DBGD()),
        (dueling.Parameters({"warmth": (0, 1), "mode": ["dry", "wet"]}), None),
        (dueling.ContextualItems(["a", "b"], ["rain", "sun"]), dueling.RUCB()),
        (dueling.Items(["a", "b", "c"]), dueling.WinnerStays()),
    ],
    ids=["points", "parameters", "contexts", "one at a time"],
)
def test_every_kind_of_duel_has_ballots(serve, space, policy):
    client, study = serve(space, policy, horizon=100)
    for _ in range(3):
        ballot = client.post("ballots", json={"voter": "Ana"}).json()
        assert ballot["input"] in getattr(space, "contexts", [None])
        assert all(side.get("text") or len(side["parameters"]) == 2 for side in ballot["sides"])
        body = {"voter": "Ana", "seal": ballot["seal"], "choice": "second"}
        client.post(f"ballots/{ballot['id']}", json=body)
    assert study.history()["value"].tolist() == [0, 0, 0]


def test_a_study_that_is_held_up_holds_up_no_other(serve):
    client, study = serve(BOX)
    with study._journal.lock:
        waiting = [threading.Thread(target=client.get, args=("status",)) for _ in range(20)]
        [thread.start() for thread in waiting]
        assert client.post("../other/ask").status_code == 200
        assert all(thread.is_alive() for thread in waiting)
    [thread.join() for thread in waiting]


def test_totals_stay_whole(serve):
    client, _ = serve(linear.Arms(names=["A", "B"]))

    def observe(name, data):
        file = {"name": name, "base64": base64.b64encode(data).decode()}
        return client.post("observe_many", json={"results": file}).json()

    table = b"date,variant,visitors,conversions\n2025-03-01,A,5000,250\n2025-03-01,B,5000,%d\n"
    assert observe("day.csv", table % 300)["count"] == 10_000
    assert "Replaced 1 earlier total" in str(observe("day.csv", table % 340)["notes"])
    client.post("observe", json={"action": "A", "value": 1})
    rows = [(row["value"], row["count"]) for row in client.get("history").json()]
    assert rows == [(0.05, 5000), (0.068, 5000), (1, 1)]
    assert observe("out.csv", client.get("export?format=csv").content)["count"] == 0
    assert client.get("recommend").json()["results"] == 10_001
