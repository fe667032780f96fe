"""`Study`: the next thing to try, an honest answer, and nothing lost."""

import copy
import operator
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

from manyarms.core.errors import InputError, located
from manyarms.core.protocol import Space
from manyarms.core.settings import (
    Count,
    Fraction,
    Goal,
    Horizon,
    NonNegative,
    Real,
    Seed,
    checked,
    describe,
)
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.study.codecs import Codec
from manyarms.study.events import ADD, CANCEL, OBSERVE, RETIRE, TELL, Event, Ticket
from manyarms.study.journal import Journal
from manyarms.study.plan import Plan, new_plan
from manyarms.study.replica import Replica
from manyarms.study.storage.location import Location, store_at
from manyarms.study.storage.store import MemoryStore, Store
from manyarms.study.tables import history_frame, past_results
from manyarms.study.verdicts import assessor_of
from manyarms.study.verdicts.base import Verdict

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_OPEN_TICKETS = 100_000


class NoResults(InputError):
    pass


class Study:
    """A policy that decides over days, for any number of threads and processes.

    Make one with `create` or `open`. What a method has acknowledged by returning is on disk, and
    a method that raises has changed nothing.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._journal = Journal(plan, store)
        self.policy, self.goal, self.seed = plan.policy, plan.goal, plan.seed

    @classmethod
    @checked
    def create(
        cls,
        location: Any,
        space: Space,
        policy: Any = None,
        goal: Goal = "maximize",
        seed: Seed = 0,
        horizon: Horizon | None = None,
        bounds: tuple[Real, Real] | None = None,
        results: Any = None,
        encoding: str = DEFAULT_ENCODING,
    ) -> "Study":
        """A new study. It never replaces a file or another study.

        Args:
            location: A path, a PostgreSQL URL, or None to keep it in memory.
            policy: By default the family's recommended one.
            horizon: The number of results planned, for a policy that must know it.
            bounds: The range of the feedback, for a policy that must know it.
            results: Past results to start from, as for `observe_many`.
        """
        draft = cls(new_plan(space, policy, goal, seed, horizon, bounds), MemoryStore())
        if results is not None:
            draft.observe_many(results, encoding)
        if location is None:
            return draft
        draft.backup(location)
        return cls.open(location)

    @classmethod
    def open(cls, location: Location) -> Self:
        store = store_at(location)
        try:
            text = store.plan()
            with located(store.name):
                study = cls(Plan.from_json(text), store)
            study._journal.current()
        except BaseException:
            store.close()
            raise
        return study

    def backup(self, location: Location) -> None:
        """Copy the whole study to a new file or database, even while others write to it."""
        with self._journal.lock:
            plan, replica = self._journal.plan.to_json(), self._journal.current()
            events = self._journal.store.events_after(0)[: replica.number]
            snapshot = replica.packed() if events else None
        with closing(store_at(location)) as store:
            store.create(plan, events)
            if snapshot:
                store.keep(snapshot)

    def close(self) -> None:
        """Let go of the database. Nothing is lost without this, but the next `open` is quicker."""
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Study by {type(self.policy).__name__}: {self._journal.store.name}>"

    @property
    def space(self) -> Any:
        """The space, with any arms or items added since the start."""
        return self._codec.space

    @property
    def _codec(self) -> Codec:
        with self._journal.lock:
            return self._journal.current().codec

    @property
    def result_count(self) -> int:
        with self._journal.lock:
            return len(self._journal.results())

    def _require(self, replica: Replica, what: str, *abilities: str) -> None:
        if not all(map(replica.learner.can, abilities)):
            raise InputError(f"{type(self.policy).__name__} cannot {what}{replica.codec.advice}")

    def _require_parallel(self, replica: Replica, tickets: int) -> None:
        if replica.sequential and tickets > 1:
            raise InputError(
                f"{type(self.policy).__name__} needs each result before it can choose again, "
                f"so it cannot have {tickets} tickets open{replica.codec.advice}"
            )

    def ask(self, context: Any = None, available: Iterable[Any] | None = None) -> Ticket:
        """Open a ticket for the next thing to try, from among `available` if that is given."""
        return self.ask_many(1, context, available)[0]

    def ask_many(
        self, count: int, context: Any = None, available: Iterable[Any] | None = None
    ) -> list[Ticket]:
        """Open `count` tickets at once."""
        if type(count) is not int or not 1 <= count <= MAX_OPEN_TICKETS:
            raise InputError(f"count = {count!r}: it must be from 1 to {MAX_OPEN_TICKETS:,}")
        with self._journal as replica:
            codec = replica.codec
            self._require_parallel(replica, len(replica.pending) + count)
            context = codec.plain_context(context)
            if available is not None:
                available = codec.member_names(available)
                self._require(replica, "limit its choice", "available")
                codec.require_enough(int(replica.available(available).sum()), "are available")
            now = time.time()
            tickets = [self._journal.choose(replica, context, available, now) for _ in range(count)]
        return [_own_copy(ticket) for ticket in tickets]

    def _open_ticket(self, replica: Replica, ticket: Any) -> tuple[Event | None, Ticket]:
        """The event that closed the ticket, if any, and the ticket."""
        try:
            key = ticket.id if isinstance(ticket, Ticket) else operator.index(ticket)
        except TypeError:
            raise InputError(f"a ticket's id is a whole number, not {ticket!r}") from None
        closed = None
        if key in replica.pending:
            own = replica.pending[key].ticket
        elif 0 < key <= replica.tickets and (closed := self._journal.store.closing(key)):
            own = Ticket(key, replica.codec.from_json(closed.action), closed.context)
        else:
            raise InputError(f"there is no ticket {key}; {replica.tickets} have been issued")
        if isinstance(ticket, Ticket) and ticket.action != own.action:
            raise InputError(f"ticket {key} of this study is {own.action!r}, not {ticket.action!r}")
        return closed, own

    def tell(self, ticket: int | Ticket, value: Any = None, *, winner: Any = None) -> None:
        """Give a ticket's result: the feedback or, in a duel, the first item's score or the winner.

        Telling the same result again does nothing, so a worker may retry.
        """
        with self._journal as replica:
            closed, (key, action, context) = self._open_ticket(replica, ticket)
            try:
                value = replica.codec.feedback(action, value, winner)
            except InputError as error:
                raise InputError(f"ticket {key}: {error}") from None
            if closed is None:
                now, number = time.time(), replica.number + 1
                event = Event(number, TELL, now, key, action, context, None, value)
                self._journal.record(replica, event)
            elif closed.kind == CANCEL:
                raise InputError(f"ticket {key} was cancelled; give its result with observe")
            elif closed.value != value:
                raise InputError(f"ticket {key} already has the result {closed.value}")

    def cancel(self, ticket: int | Ticket) -> None:
        """Close a ticket without a result."""
        with self._journal as replica:
            closed, (key, action, context) = self._open_ticket(replica, ticket)
            if closed is None:
                self._record(replica, CANCEL, ticket=key, action=action, context=context)
            elif closed.kind == TELL:
                raise InputError(f"ticket {key} already has the result {closed.value}")

    def _record(self, replica: Replica, kind: str, **fields: Any) -> None:
        self._journal.record(replica, Event(replica.number + 1, kind, time.time(), **fields))

    def observe(
        self, action: Any, value: Any = None, *, winner: Any = None, context: Any = None
    ) -> None:
        """Give a result that nobody asked for."""
        with self._journal as replica:
            self._observe(replica, [replica.codec.result(action, value, winner, context)])

    def observe_many(self, results: Any, encoding: str = DEFAULT_ENCODING) -> int:
        """Give past results, all or none, and return their number.

        `results` is a list of (action, value), or a data frame or text file with the columns of
        `history()`.
        """
        with self._journal as replica:
            checked_results = past_results(replica.codec, results, encoding)
            self._observe(replica, checked_results)
        return len(checked_results)

    def _observe(self, replica: Replica, results: list[tuple[Any, float, Any]]) -> None:
        self._require(replica, "learn from results that it did not ask for", "annotate")
        for action, value, context in results:
            self._record(replica, OBSERVE, action=action, value=value, context=context)

    def add(self, name: Any, features: Any = None) -> None:
        """Add an item, an arm with its features, or a list of items; or bring one back."""
        with self._journal as replica:
            self._require(replica, "take new arms or items", "available", "annotate")
            additions = replica.codec.additions(name, features, replica.retired)
            replica.codec.extended(additions)
            self._record(replica, ADD, detail=additions)

    def retire(self, names: Any) -> None:
        """Never ask for or recommend this arm or item, or these. Their results still count."""
        with self._journal as replica:
            self._require(replica, "retire arms or items", "available")
            names = replica.codec.member_names(names)
            left = replica.available() & ~replica.available(names)
            replica.codec.require_enough(int(left.sum()), "would be left")
            self._record(replica, RETIRE, detail=names)

    def pending(self) -> list[Ticket]:
        """The open tickets, oldest first."""
        with self._journal.lock:
            return [_own_copy(each.ticket) for each in self._journal.current().pending.values()]

    def history(self) -> "pd.DataFrame":
        """A row for each result: its ticket (if asked for), the action, the value and the time."""
        with self._journal.lock:
            results = self._journal.results()
            return history_frame(self._journal.current().codec, results)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write `history()` as CSV. It replaces nothing but an earlier export."""
        from manyarms.io.writing import replace_csv

        replace_csv(self.history(), path)

    @checked
    def recommend(
        self, confidence: Fraction = 0.95, tolerance: NonNegative | None = None, top: Count = 1
    ) -> Verdict:
        """The best action by the evidence, with an interval for its mean feedback.

        For duels the interval is for its chance of beating its closest rival, and `decided` says
        that no other item beats it more often than `1/2 + tolerance`. The tolerance is then 0.02
        by default; for numbers it is in their units, and 0 by default.
        """
        with self._journal.lock:
            replica, evidence = self._journal.evidence()
            assessor = assessor_of(replica.codec)
            question = assessor.question(evidence, confidence, tolerance, top)
            if not len(evidence.values):
                raise NoResults("there are no results yet, so there is nothing to recommend")
            return assessor.verdict(evidence, replica.learner, question)

    def status(self) -> "pd.DataFrame":
        """The evidence as a table: for each arm, item or range of an axis."""
        with self._journal.lock:
            replica, evidence = self._journal.evidence()
            return assessor_of(replica.codec).standings(evidence)

    def plot(self) -> "Figure":
        """The `status()` table as a Matplotlib figure."""
        from manyarms.report.standings import standings_figure

        return standings_figure(self.status(), assessor_of(self._codec).measure)

    @property
    def settings(self) -> Mapping[str, Any]:
        """What was fixed at creation, as plain data."""
        plan: dict[str, Any] = describe(self._journal.plan)
        del plan["kind"]
        return plan

    @checked
    def run(
        self,
        evaluate: Callable[..., Any],
        budget: Count,
        workers: Count = 1,
        *,
        confidence: Fraction = 0.95,
        tolerance: NonNegative | None = None,
        stop_when_decided: bool = True,
        catch: tuple[type[Exception], ...] = (),
        progress: bool | None = None,
    ) -> Verdict:
        """Ask, `evaluate(action)` and tell, `budget` times or until decided; then recommend.

        `evaluate` returns the feedback or, in a duel, perhaps the winner's name. With several
        `workers` it is called from that many threads. If it raises, its ticket is cancelled, the
        other running evaluations are told, and the error is raised, unless it is among `catch`.
        """
        from manyarms.study.running import Run

        with self._journal.lock:
            replica = self._journal.current()
        self._require_parallel(replica, workers)
        can_stop = stop_when_decided and assessor_of(replica.codec).can_decide

        def is_decided() -> bool:
            return (
                can_stop and self.result_count > 0 and self.recommend(confidence, tolerance).decided
            )

        Run(self, evaluate, catch, is_decided).until(budget, workers, progress)
        return self.recommend(confidence, tolerance)


def _own_copy(ticket: Ticket) -> Ticket:
    """So that a user who changes an action or a context does not change the study's."""
    if ticket.context is None and not isinstance(ticket.action, dict | list):
        return ticket
    return Ticket(ticket.id, copy.copy(ticket.action), copy.deepcopy(ticket.context))
