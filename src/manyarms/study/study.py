"""`Study`: the next thing to try, an honest answer, and nothing lost."""

import dataclasses
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from manyarms.analysis.groups import standings_by
from manyarms.analysis.verdict import Verdict
from manyarms.core.annotations import (
    UNCHECKED,
    GivenAction,
    GivenContext,
    Name,
    SomeSpace,
    TableSource,
    Value,
)
from manyarms.core.arrays import Numbers
from manyarms.core.errors import InputError, UnknownTicket, located
from manyarms.core.protocol import PolicyLike, Space
from manyarms.core.settings import (
    Count,
    Fraction,
    Goal,
    Horizon,
    NonNegative,
    Positive,
    Real,
    Seed,
    Whole,
    checked,
    describe,
)
from manyarms.dueling.contents import Display, setting_content
from manyarms.dueling.spaces import Items
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.ranking.rank import Ranking
from manyarms.study.assessment import Assessment, Terms
from manyarms.study.codecs.base import Codec
from manyarms.study.handout import Handout
from manyarms.study.inputs import INPUT, has_inputs
from manyarms.study.kinds import advice_for
from manyarms.study.log.events import Source, Tags, Ticket
from manyarms.study.log.journal import Journal
from manyarms.study.log.sameness import copy_id, first_original, new_stamp
from manyarms.study.log.tags import MAX_TEXT
from manyarms.study.log.transaction import Taken, Transaction, transact
from manyarms.study.plan import Plan, new_plan
from manyarms.study.storage.location import Location, store_at
from manyarms.study.storage.store import MemoryStore, Store
from manyarms.study.tables.exports import export_frame, failures_frame, history_frame, sheet_frame
from manyarms.study.tables.imports import Reading
from manyarms.study.tables.intake import take_in
from manyarms.study.tables.replacing import require_room_for_export, require_room_for_sheet

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_OPEN_TICKETS = 100_000

Columns = Mapping[str, Any]
PastResults = Annotated[TableSource | Iterable[Sequence[object]], UNCHECKED]


class Study:
    """A policy that decides over days, for any number of threads and processes.

    Make one with `create` or `open`. What a method has acknowledged by returning is on disk, and
    a method that raises has changed nothing.

    Examples:
        >>> study = ma.Study.create(None, continuous.Box({"price": (10, 100)}))
        >>> ticket = study.ask()
        >>> study.tell(ticket.id, 21.5)  # what ticket.action["price"] earned
        >>> study.result_count
        1
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._journal = Journal(plan, store)
        self.policy, self.goal, self.seed = plan.policy, plan.goal, plan.seed
        self.id, self.name = plan.id, store.short_name
        self._assessment, self._handed_out = Assessment(self._journal), Handout(plan.space)

    @classmethod
    @checked
    def create(
        cls,
        location: Annotated[Location | None, UNCHECKED],
        space: Space,
        policy: PolicyLike | None = None,
        goal: Goal = "maximize",
        seed: Seed = 0,
        horizon: Horizon | None = None,
        bounds: tuple[Real, Real] | None = None,
        results: PastResults | None = None,
        encoding: str = DEFAULT_ENCODING,
        exact: bool = False,
        control: str | int | None = None,
        columns: Columns | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        window: Real | timedelta | None = None,
        shares: Mapping[str | int, Positive] | None = None,
        gaussian: bool = False,
    ) -> "Study":
        """A new study. It never replaces a file or another study.

        Args:
            location: A path, a PostgreSQL URL, or None to keep it in memory.
            policy: By default the family's recommended one.
            horizon: The number of results planned, for a policy that must know it.
            bounds: The range of the feedback, for a policy that must know it.
            results: Past results to start from, as for `observe_many` with `encoding`, `columns`,
                `separator`, `decimal` and `date_format`. By default those of arms that were read
                with an `outcome`.
            exact: The same action always gives the same result.
            control: The arm against which `status` shows each arm's lift.
            window: A ticket with no result for this long, in seconds or as a `timedelta`, counts
                as 0 until one comes.
            shares: The split among the arms that some other system was meant to make.
            gaussian: Results have no rare extremes, so that a few of them may decide.

        Examples:
            >>> box = continuous.Box({"rate": continuous.Log(1e-4, 1)})
            >>> study = ma.Study.create("tuning.db", box, goal="minimize", exact=True)
            >>> study.close()
        """
        plan = new_plan(
            space, policy, goal, seed, horizon, bounds, exact, control, window, shares, gaussian
        )
        draft = cls(plan, MemoryStore())
        results = getattr(space, "results", None) if results is None else results
        if results is not None:
            reading = Reading(encoding, columns, separator, decimal, date_format)
            take_in(draft._journal, results, reading)
        if location is None:
            return draft
        draft._copy(location, plan)
        return cls.open(location)

    @classmethod
    def open(cls, location: Location) -> Self:
        """The study at a path or a PostgreSQL URL, with all its results and open tickets.

        Examples:
            >>> ma.Study.create("names.db", dueling.Items(["Kestrel", "Osprey"])).close()
            >>> with ma.Study.open("names.db") as study:
            ...     print(study.pending())
            []
        """
        store = store_at(location)
        try:
            text = store.plan()
            with located(store.name):
                study = cls(Plan.from_json(text), store)
            study._journal.current()
            study._journal.save()
        except BaseException:
            store.close()
            raise
        return study

    def backup(self, location: Location) -> None:
        """Copy the whole study to a new file or database, even while others write to it.

        The copy has an id of its own. It knows the sheets and exports from before it was made.
        """
        self._copy(location, dataclasses.replace(self._journal.plan, id=copy_id(self.id)))

    def _copy(self, location: Location, plan: Plan) -> None:
        with self._journal.lock:
            text, replica = plan.to_json(), self._journal.current()
            events = self._journal.store.events_after(0, replica.number) if replica.number else []
            snapshot = replica.packed() if events else None
        with closing(store_at(location)) as store:
            store.create(text, events)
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
    def space(self) -> SomeSpace:
        """The space, with any arms or items added since the start."""
        return self._codec.space

    @property
    def _codec(self) -> Codec:
        with self._journal.lock:
            return self._journal.current().codec

    @property
    def result_count(self) -> int:
        """The number of results that stand, with all that a total sums up."""
        with self._journal.lock:
            return self._journal.current().ledger().result_count

    def ask(
        self,
        context: GivenContext | None = None,
        available: Iterable[Name] | None = None,
        *,
        tags: Tags | None = None,
        key: str | None = None,
    ) -> Ticket:
        """Open a ticket for the next thing to try, from among `available` if that is given.

        A second call with the same `key` gives the same ticket, so a client may retry. Any
        `tags` pass on to the ticket's result.

        Examples:
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]))
            >>> ticket = study.ask(available=["B"])
            >>> ticket.id, ticket.action
            (1, 'B')
        """
        return self.ask_many(1, context, available, tags=tags, key=key)[0]

    def ask_many(
        self,
        count: int,
        context: GivenContext | None = None,
        available: Iterable[Name] | None = None,
        *,
        distinct: bool = False,
        tags: Tags | None = None,
        key: str | None = None,
    ) -> list[Ticket]:
        """Open `count` tickets at once; with `distinct`, each for a different action.

        Examples:
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]))
            >>> sorted(ticket.action for ticket in study.ask_many(2, distinct=True))
            ['A', 'B']
        """
        _require_count(count)
        arguments = count, context, _reusable(available), distinct, tags, key
        return list(map(self._handed_out, transact(self._journal, Transaction.ask, *arguments)))

    def tell(
        self,
        ticket: int | Ticket,
        value: Value | None = None,
        *,
        winner: GivenAction | None = None,
        tags: Tags | None = None,
        late: bool = False,
    ) -> None:
        """Give a ticket's result: the feedback or, in a duel, the first item's score or the winner.

        Telling the same result again does nothing, so a worker may retry. Each of the `tags`
        becomes a column of `history()`. With `late`, a ticket that was cancelled or has expired
        takes the result too. The 0 that a `window` gave is replaced without that.

        Examples:
            >>> study = ma.Study.create(None, dueling.Items(["short", "polite"]))
            >>> study.tell(study.ask(), winner="polite", tags={"voter": "v1"})
            >>> study.history()["voter"].tolist()
            ['v1']
        """
        self._correct(Transaction.tell, ticket, value, winner, tags, late)

    def cancel(self, ticket: int | Ticket) -> None:
        """Close a ticket without a result, as if it had never been asked for."""
        transact(self._journal, Transaction.cancel, ticket)

    def fail(self, ticket: int | Ticket, reason: str = "") -> None:
        """Say that this action could not be evaluated, which the policy learns.

        If the ticket has a result, that counts no more.
        """
        self._correct(Transaction.fail, ticket, str(reason)[:MAX_TEXT])

    def amend(
        self, ticket: int | Ticket, value: Value | None = None, *, winner: GivenAction | None = None
    ) -> None:
        """Replace a result, known by its `id` in `history()`. The old value counts nowhere.

        For a total, `value` is the new mean or rate, and the count stays.

        Examples:
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]))
            >>> slip = study.observe("A", 915)
            >>> study.amend(slip, 91.5)
            >>> study.history()["value"].tolist()
            [91.5]
        """
        self._correct(Transaction.amend, ticket, value, winner)

    def retract(self, ticket: int | Ticket) -> None:
        """Withdraw a result or a failure, known by its `id` in `history()`. It counts nowhere."""
        self._correct(Transaction.retract, ticket)

    def _correct(self, method: Callable[..., bool], *arguments: Any) -> None:
        if not transact(self._journal, method, *arguments):
            return
        with self._journal.lock:
            replica = self._journal.current()
        if not replica.can("annotate"):
            warnings.warn(
                f"the correction is stored, and counts in every verdict, but "
                f"{type(self.policy).__name__} cannot unlearn a result"
                f"{advice_for(replica.codec.space)}",
                stacklevel=3,
            )

    @checked
    def expire(
        self,
        older_than: NonNegative | timedelta,
        value: Annotated[Value | None, UNCHECKED] = None,
        *,
        tagged: str | None = None,
    ) -> int:
        """Close the tickets that have been open for this many seconds, and return their number.

        They are given `value`, such as 0 for a click that never came, or else are cancelled.
        `tagged` limits this to the tickets that have a tag of that name.
        """
        seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        if seconds < 0:
            raise InputError(f"older_than = {older_than}: it must not be negative")
        return transact(self._journal, Transaction.expire, time.time() - seconds, value, tagged)

    def observe(
        self,
        action: GivenAction,
        value: Value | None = None,
        *,
        winner: GivenAction | None = None,
        context: GivenContext | None = None,
        tags: Tags | None = None,
        key: str | None = None,
    ) -> int:
        """Give a result that nobody asked for. It returns the id by which to correct it.

        A second call with the same `key` does nothing more, so a client may retry.
        """
        arguments = action, value, winner, context, tags, key
        return transact(self._journal, Transaction.observe, *arguments, mark=arguments)

    def observe_many(
        self,
        results: PastResults,
        encoding: str = DEFAULT_ENCODING,
        *,
        columns: Columns | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        key: str | None = None,
    ) -> int:
        """Give past results, all or none, and return the number that were new.

        `results` is a list of (action, value), or a file or data frame with the columns of
        `history()`; `columns` names others, as in `{"value": "click"}`. Further columns become
        tags. A row of a sheet or an export counts once, however often it is given. A row may be
        a total, such as conversions among visitors, and then replaces one with its action, date
        and tags. For other results, a second call with the same `key` does nothing more.

        Examples:
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]))
            >>> study.observe_many([("A", 3.1), ("B", 4.7)])
            2
        """
        reading = Reading(encoding, columns, separator, decimal, date_format)
        taken = take_in(self._journal, results, reading, key)
        return taken.told + taken.observed

    def ask_sheet(
        self,
        path: str | os.PathLike[str],
        count: int = 1,
        context: GivenContext | None = None,
        available: Iterable[Name] | None = None,
        *,
        distinct: bool = False,
        tags: Tags | None = None,
    ) -> list[Ticket]:
        """`ask_many`, and write the tickets as a table with an empty column for their values.

        It replaces nothing but a sheet of this study that has been told in full.
        """
        from manyarms.io.writing import replacing, write_table

        _require_count(count)
        codec, available, stamp = self._codec, _reusable(available), new_stamp()
        require_room_for_sheet(path, self._journal, codec, [each.id for each in self.pending()])
        sheet, tickets = Source(first_original(self.id), f"{stamp:x}"), []

        # The draft is written before the commit, so that on a full disk no ticket is opened.
        def ask_and_write(transaction: Transaction, draft: Path) -> list[Ticket]:
            asked = transaction.ask(count, context, available, distinct, tags, None, stamp)
            asked = list(map(self._handed_out, asked))
            write_table(sheet_frame(codec, asked, sheet), draft, bom=True)
            return asked

        try:
            with replacing(path) as draft:
                tickets = transact(self._journal, ask_and_write, draft)
        except InputError:
            # On Windows, a file that another program has open cannot be replaced.
            for ticket in tickets:
                self.cancel(ticket.id)
            raise
        return tickets

    def tell_sheet(
        self,
        sheet: TableSource,
        encoding: str = DEFAULT_ENCODING,
        *,
        columns: Columns | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
    ) -> Taken:
        """Tell the rows of a sheet that are filled in, all or none. It may come back many times."""
        reading = Reading(encoding, columns, separator, decimal, date_format, is_sheet=True)
        return take_in(self._journal, sheet, reading)

    def add(
        self, name: Name | Iterable[Name] | Mapping[str, Any], features: Numbers | None = None
    ) -> None:
        """Add an item, an arm with its features, or a list of items; or bring one back.

        A dict, as `dueling.Items` takes, adds items with their content, or more outputs.
        """
        transact(self._journal, Transaction.add, _reusable(name), features)

    def retire(self, names: Name | Iterable[Name]) -> None:
        """Never ask for or recommend this arm or item, or these. Their results still count."""
        transact(self._journal, Transaction.retire, _reusable(names))

    def pending(self) -> list[Ticket]:
        """The open tickets, oldest first."""
        with self._journal.lock:
            replica = self._journal.current()
            still_open = list(replica.pending.values())[len(replica.overdue()) :]
            return list(map(self._handed_out, still_open))

    def display(self, ticket: int | Ticket) -> Display:
        """What to show a voter for a duel: any input, and the two contents.

        An id must be that of an open ticket. Only files that the study lists are ever named.
        """
        with self._journal.lock:
            replica = self._journal.current()
            space, own = replica.codec.space, ticket
            if not replica.codec.is_duel:
                raise InputError("only a study of duels has contents to display")
            if isinstance(own, Integral) and not isinstance(own, Ticket):
                own = replica.pending.get(int(own), own)
        if not isinstance(own, Ticket):
            raise UnknownTicket(f"there is no open ticket {ticket!r}")
        if not isinstance(space, Items):
            return Display(None, *map(setting_content, own.action))
        first, second = space.name(replica.codec.action(own.action))
        return space.lookup.display(first, second, str((own.tags or {}).get(INPUT)))

    def history(self, last: int | None = None) -> "pd.DataFrame":
        """A row for each standing result: its ticket, action, value, time, id and tags."""
        _require_last(last)
        with self._journal.lock:
            replica = self._journal.current()
            return history_frame(replica.codec, replica.ledger().results(last), self.id)

    def failures(self, last: int | None = None) -> "pd.DataFrame":
        """A row for each trial that failed: its ticket, conditions, reason, time, id and tags.

        Examples:
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]))
            >>> study.fail(study.ask(available=["B"]), "out of stock")
            >>> study.failures()[["arm", "reason"]].to_numpy().tolist()
            [['B', 'out of stock']]
        """
        _require_last(last)
        with self._journal.lock:
            replica = self._journal.current()
            failed = replica.ledger().failures(last)
            return failures_frame(replica.codec, failed, self.id, self._handed_out)

    def _exported(self) -> "pd.DataFrame":
        with self._journal.lock:
            replica = self._journal.current()
            return export_frame(replica.codec, replica.ledger().trials(), self.id)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write `history()` and the failed trials. It replaces nothing but an earlier export."""
        from manyarms.io.writing import replacing, write_table

        table = self._exported()
        require_room_for_export(path, self._journal, self._codec, list(table.columns))
        with replacing(path) as draft:
            write_table(table, draft)

    @checked
    def recommend(
        self,
        confidence: Fraction = 0.95,
        tolerance: NonNegative | None = None,
        top: Count | None = None,
        context: GivenContext | None = None,
    ) -> Verdict:
        """The best action by the evidence, with an interval for its mean feedback.

        For duels the interval is for its chance of beating its closest rival, and `decided` says
        that no other item beats it more often than `1/2 + tolerance`. The tolerance is then 0.02
        by default; for numbers it is in their units, and 0 by default. `top` names the best few;
        it is 1 unless the study's policy has a `top` of its own. With a `context` it is the best
        for that one, and without, the best to give everyone.

        Examples:
            >>> clicks = 500 * [("A", 0), ("B", 1), ("A", 0), ("B", 0)]
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]), results=clicks)
            >>> verdict = study.recommend()
            >>> verdict.action, verdict.decided
            ('B', True)
        """
        return self._assessment.verdict(Terms(confidence, tolerance, top, context))

    def status(self, by: str | None = None) -> "pd.DataFrame":
        """The evidence as a table: for each arm or item, or along each axis of a box.

        `by` names a part of the context or a tag. The table is then given for each of its values,
        or each quartile of a number, which are in a first column of that name.

        Examples:
            >>> results = [("A", 3.1), ("B", 4.7), ("A", 2.9), ("B", 5.0)]
            >>> study = ma.Study.create(None, linear.Arms(names=["A", "B"]), results=results)
            >>> study.status()["name"].tolist()
            ['B', 'A']
        """
        with self._journal.lock:
            analysis = self._assessment.current()
            if by is None:
                return analysis.standings()
            return standings_by(analysis, by, self._journal.current().codec.context_parts())

    def leaderboard(self) -> Ranking | None:
        """What `rank` would make of the votes on items, from the fit that `status` uses.

        It is None until two items have met, and in any other kind of study.
        """
        with self._journal.lock:
            return self._assessment.current().leaderboard()

    def progress(self) -> "pd.DataFrame":
        """After each fifth of the results: their number, that fifth's mean and the best so far."""
        with self._journal.lock:
            return self._assessment.current().progress()

    def plot(self) -> "Figure":
        """The `status()` table as a Matplotlib figure."""
        with self._journal.lock:
            return self._assessment.current().figure()

    @property
    def settings(self) -> Mapping[str, Any]:
        """What was fixed at creation, as plain data."""
        plan: dict[str, Any] = describe(self._journal.plan)
        unset = [f.name for f in dataclasses.fields(Plan) if plan[f.name] is f.default]
        return {name: each for name, each in plan.items() if name not in ("kind", *unset)}

    @checked
    def run(
        self,
        evaluate: Callable[..., object],
        budget: Count,
        workers: Count = 1,
        *,
        confidence: Fraction = 0.95,
        tolerance: NonNegative | None = None,
        top: Count | None = None,
        stop_when_decided: bool = True,
        catch: tuple[type[Exception], ...] = (),
        rate: Positive | None = None,
        retries: Annotated[Whole, Field(ge=0)] = 0,
        progress: bool | None = None,
    ) -> Verdict:
        """Ask, `evaluate(action)` and tell, `budget` times or until decided; then recommend.

        `evaluate` returns the feedback or, in a duel, perhaps the winner's name. It may be async.
        In a study of outputs it is called as `evaluate(action, display)`.
        Up to `workers` calls run at once, and at most `rate` start in a second. A call that raises
        is made again up to `retries` times. After that, an error among `catch` fails its ticket
        and the run goes on. Any other cancels it, and is raised once the running calls are told.

        Examples:
            >>> study = ma.Study.create(None, dueling.Items(["a", "bb", "ccc"]))
            >>> study.run(lambda pair: max(pair, key=len), budget=100).action
            'ccc'
        """
        from manyarms.study.evaluating import PacedEvaluator
        from manyarms.study.running import Run

        with self._journal.lock:
            Transaction(self._journal, self._journal.current()).require_parallel(workers)
        assessment, terms = self._assessment, Terms(confidence, tolerance, top)
        stops = assessment.can_stop(terms) and stop_when_decided
        display = self.display if has_inputs(self.space) else None
        evaluator = PacedEvaluator(evaluate, rate, retries, display)
        run = Run(self, evaluator, catch, lambda: stops and assessment.is_decided(terms))
        run.until(budget, workers, progress)
        return assessment.verdict(terms)


def _require_count(count: int) -> None:
    if type(count) is not int or not 1 <= count <= MAX_OPEN_TICKETS:
        raise InputError(f"count = {count!r}: it must be from 1 to {MAX_OPEN_TICKETS:,}")


def _require_last(last: int | None) -> None:
    if last is not None and (type(last) is not int or last < 1):
        raise InputError(f"last = {last!r}: it must be a whole number, at least 1")


def _reusable(names: Any) -> Any:
    """A write may be tried more than once, which would find an iterator empty."""
    return list(names) if isinstance(names, Iterator) else names
