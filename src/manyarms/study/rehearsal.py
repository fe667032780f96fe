"""Takes a copy of a study through its life, so that the real one never waits for a compilation."""

import dataclasses
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.data.pooling import single_results
from manyarms.study.storage.store import MemoryStore
from manyarms.study.study import Study

# Enough for a first fit, and for a rebuild to be done in bulk.
_ROUNDS, _IMPORTED = 24, 1_200


def _play(study: Study, rng: np.random.Generator) -> list[tuple[Any, float, Any]]:
    results = []
    for _ in range(_ROUNDS):
        ticket, value = study.ask(study._codec.some_context(rng)), rng.random()
        study.tell(ticket, value)
        results.append((ticket.action, value, ticket.context))
    for close in (study.cancel, study.fail):
        close(study.ask(ticket.context))
    study.recommend(), study.status()
    return results


def rehearse(study: Study) -> None:
    plan = dataclasses.replace(study._journal.plan, space=study.space)
    double, rng = Study(plan, MemoryStore()), np.random.default_rng(0)
    with double._journal.lock:
        double._journal.current().agent().prefer_machine_code()
    # What a policy cannot do needs no code.
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        results = _play(double, rng)
        action, value, context = results[0]
        double.retract(double.observe(action, value, context=context))
        _play(double, rng)
        picks = rng.integers(len(results), size=_IMPORTED)
        double.observe_many([(results[k][0], rng.integers(2), results[k][2]) for k in picks])
        _play(double, rng)
    # Results on a box are pooled only once they lie at hundreds of points.
    if study._codec.axes and not study._codec.is_duel:
        two = single_results(np.zeros(1, bool), np.array([[0.0], [1.0]]), np.ones(2), np.ones(2))
        two.thinned(1, np.ones(1), 1.0)
    with study._journal.lock:
        study._journal.current().agent()
