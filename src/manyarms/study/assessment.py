"""What a study's results show, kept until the next one comes."""

from typing import Any, NamedTuple

import numpy as np

from manyarms.analysis.base import Analysis
from manyarms.analysis.verdict import Question, Setup, Verdict
from manyarms.core.annotations import Context
from manyarms.core.errors import InputError
from manyarms.core.protocol import sign_of
from manyarms.data.forgetting import Forgetting
from manyarms.data.results import Results
from manyarms.study.kinds import kind_of
from manyarms.study.log.journal import Journal
from manyarms.study.log.ledger import Ledger
from manyarms.study.plan import Plan
from manyarms.study.replica import Replica
from manyarms.study.tables.dates import dated


class NoResults(InputError):
    pass


class Terms(NamedTuple):
    """What a user asks of a verdict, where None is the default."""

    confidence: float
    tolerance: float | None
    top: int | None
    context: Context = None


def _setup(replica: Replica, plan: Plan) -> Setup:
    bounds, control = plan.facts.get("bounds"), plan.extras.get("control")
    shares = plan.extras.get("shares")
    return Setup(
        space=replica.codec.space,
        sign=sign_of(plan.goal),
        exact=plan.facts.get("exact", False),
        bounds=bounds and tuple(bounds),
        control=None if control is None else replica.codec.member(control),
        retired=tuple(sorted(replica.retired)),
        forgetting=Forgetting(float(getattr(plan.policy, "half_life", None) or np.inf)),
        gaussian=plan.extras.get("gaussian", False),
        has_window=plan.window is not None,
        shares=shares and tuple(shares.values()),
    )


def _trials(ledger: Ledger) -> Results:
    """The results and the failures, each at the time of its ask or else at its table's date."""
    trials = ledger.trials()
    times = dated(trials)
    return trials.replace(times=times, epochs=np.searchsorted(np.sort(ledger.additions), times))


class Assessment:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._last: tuple[object, Analysis[Any]] | None = None

    def current(self) -> Analysis[Any]:
        """The caller holds the lock."""
        replica = self._journal.current()
        if self._last is None or self._last[0] is not replica.ledger():
            ledger = replica.ledger()
            kind, setup = kind_of(replica.codec.space), _setup(replica, self._journal.plan)
            analysis = kind.question.of(kind.model, _trials(ledger), setup, ledger.awaited())
            self._last = ledger, analysis
        return self._last[1]

    def _posed(self, terms: Terms) -> tuple[Analysis[Any], Question]:
        analysis, codec = self.current(), self._journal.current().codec
        top = terms.top or getattr(self._journal.plan.policy, "top", 1)
        if terms.top is None and top != 1:
            top = min(top, len(analysis.space) - len(analysis.setup.retired))
        question = analysis.question(terms.confidence, terms.tolerance, top)
        if terms.context is not None:
            question = question._replace(context=codec.context(codec.plain_context(terms.context)))
        return analysis, question

    def can_stop(self, terms: Terms) -> bool:
        """Whether a run may end once decided. It refuses terms that cannot be answered."""
        with self._journal.lock:
            identify = bool(getattr(self._journal.plan.policy, "identify", False))
            return self._posed(terms)[0].stops(identify)

    def is_decided(self, terms: Terms) -> bool:
        with self._journal.lock:
            analysis, question = self._posed(terms)
            return analysis.result_count > 0 and analysis.is_decided(question)

    def verdict(self, terms: Terms) -> Verdict:
        with self._journal.lock:
            analysis, question = self._posed(terms)
            if not analysis.result_count:
                raise NoResults("there are no results yet, so there is nothing to recommend")
            return analysis.verdict(question)
