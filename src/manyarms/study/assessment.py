"""What a study's results show, kept until the next one comes."""

from typing import NamedTuple

from manyarms.core.annotations import Context
from manyarms.core.errors import InputError
from manyarms.study.log.journal import Journal
from manyarms.study.replica import Replica
from manyarms.study.verdicts import assessor_of
from manyarms.study.verdicts.base import Assessor, Evidence, Question, Verdict, evidence_of


class NoResults(InputError):
    pass


class Terms(NamedTuple):
    """What a user asks of a verdict, where None is the default."""

    confidence: float
    tolerance: float | None
    top: int | None
    context: Context = None


class Assessment:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._last: tuple[int, Assessor, Evidence] | None = None

    def current(self) -> tuple[Replica, Assessor, Evidence]:
        """The caller holds the lock. The assessor is kept too, since it keeps its fit."""
        replica = self._journal.current()
        if self._last is None or self._last[0] != replica.number:
            evidence = evidence_of(replica, self._journal.plan)
            self._last = replica.number, assessor_of(replica.codec), evidence
        return replica, *self._last[1:]

    def _posed(self, terms: Terms) -> tuple[Assessor, Evidence, Replica, Question]:
        replica, assessor, evidence = self.current()
        top = terms.top or getattr(self._journal.plan.policy, "top", 1)
        if terms.top is None and top != 1:
            top = min(top, len(replica.codec.space) - len(evidence.retired))
        question = assessor.question(evidence, terms.confidence, terms.tolerance, top)
        if terms.context is not None:
            question = question._replace(context=replica.codec.plain_context(terms.context))
        return assessor, evidence, replica, question

    def can_stop(self, terms: Terms) -> bool:
        """Whether a run may end once decided. It refuses terms that cannot be answered."""
        with self._journal.lock:
            return self._posed(terms)[0].stops(self._journal.plan.policy)

    def is_decided(self, terms: Terms) -> bool:
        with self._journal.lock:
            assessor, evidence, replica, question = self._posed(terms)
            return len(evidence.values) > 0 and assessor.is_decided(evidence, replica, question)

    def verdict(self, terms: Terms) -> Verdict:
        with self._journal.lock:
            assessor, evidence, replica, question = self._posed(terms)
            if not len(evidence.values):
                raise NoResults("there are no results yet, so there is nothing to recommend")
            return assessor.verdict(evidence, replica, question)
