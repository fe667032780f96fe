"""What format 4 can hold comes back from each store as it went in."""

import dataclasses
from contextlib import closing

import numpy as np

import manyarms as ma
from manyarms import linear
from manyarms.study.log.events import OUTCOMES, Event
from manyarms.study.log.ledger import Columns
from manyarms.study.plan import Plan
from manyarms.study.storage.location import store_at

ARMS = linear.Arms(names=["A", "B"])
PLAN = ma.Study.create(None, ARMS)._journal.plan


def stored(place, events=(), plan=PLAN):
    with closing(store_at(place)) as store:
        store.create(plan.to_json(), events)
    store = store_at(place)
    return Plan.from_json(store.plan()), store


def test_a_plan_holds_metrics_limits_a_window_and_inputs(place):
    later = {
        "metrics": {"yield": "maximize", "cost": "minimize", "purity": None},
        "limits": ["purity >= 0.95", "`unit cost` <= 1.05 * control"],
        "window": 604_800.0,
        "inputs": ["q1", "茶"],
        "extras": {"shares": {"A": 0.5, "B": 0.5}, "gaussian": True},
    }
    plan, _ = stored(place, plan=dataclasses.replace(PLAN, **later))
    assert {name: getattr(plan, name) for name in later} == later
    assert list(plan.metrics) == ["yield", "cost", "purity"]


def test_events_hold_metrics_totals_slots_and_inputs(place):
    asked = {"available": None, "unlike": 0, "fixed": {"solvent": "water"}}
    totals = {"count": 3 * 10**9, "squares": 1 / 3, "metrics": {"cost": [0.1, 2.5]}}
    events = [
        Event(1, "ask", 1.5, 1, "A", detail=asked, tags={"input": "q1"}, stamp=2**48 - 1, slot=2),
        Event(2, "tell", 2.5, 1, "A", value=81.0, metrics={"cost": 0.1 + 0.2, "purity": None}),
        Event(3, "observe", 3.5, action="B", value=0.05, stamp=0, origin="s1.2f.-3", **totals),
        Event(4, "observe", 4.5, action="B", value=7.0, sem=0.25),
        Event(5, "amend", 5.5, value=0.06, target=-3, tags={"day": 2}, **totals),
        Event(6, "add", 6.5, detail={"inputs": ["q3"]}),
    ]
    _, store = stored(place, events)
    assert store.events_after(0) == events
    counts, errors = Columns(store).get(OUTCOMES, 6, "count", "sem")
    np.testing.assert_array_equal(counts, [np.nan, 3e9, np.nan])
    np.testing.assert_array_equal(errors, [np.nan, np.nan, 0.25])


def test_vectors_take_their_bytes_and_no_more(place):
    rng = np.random.default_rng(0)
    contexts = [
        {"taste": rng.random(4_096, np.float32), "age": 31, "prompt": rng.random(3)}
        for _ in range(2)
    ]
    contexts.append({"age": 32})
    events = [Event(k, "ask", 0.0, k, "A", each) for k, each in enumerate(contexts, start=1)]
    _, store = stored(place, events)
    for found in (
        [e.context for e in store.events_after(0)],
        *store.columns(["ask"], ["context"], 0, 3),
    ):
        np.testing.assert_equal(found, contexts)
        assert (found[1]["taste"].dtype, found[1]["prompt"].dtype) == (np.float32, np.float64)
    sizes = store.run(
        "SELECT length(context), length(vectors) FROM manyarms_events ORDER BY number"
    )
    assert sizes[0][0] < 70 and [size for _, size in sizes] == [4 * 4_096 + 24] * 2 + [None]


def test_every_table_has_a_primary_key(place):
    store = ma.Study.create(place, ARMS)._journal.store
    if isinstance(place, str):
        query = (
            "SELECT relname::text, EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND "
            "indisprimary) FROM pg_class c WHERE relkind = 'r' AND "
            "relnamespace = current_schema()::regnamespace"
        )
    else:
        query = (
            "SELECT name, (SELECT max(pk) FROM pragma_table_info(t.name)) FROM sqlite_master t "
            "WHERE type = 'table'"
        )
    assert dict(store.run(query)) == {
        f"manyarms_{each}": 1 for each in ("study", "events", "snapshot")
    }
