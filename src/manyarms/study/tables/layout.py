"""Which column of a table of results holds what."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.io.cells import Column
from manyarms.io.dates import looks_like_date
from manyarms.io.headings import squeezed
from manyarms.io.kinds import refuse_other_kinds, size_columns
from manyarms.io.roles import Roles, Sample
from manyarms.study.codecs.base import Codec
from manyarms.study.tables.exports import own_name
from manyarms.study.tables.total_roles import FORMS, TOTAL_ROLES, TotalRoles

FINISHED = {"complete", "completed", "finished", "done", "ok", "success"}
_UNFINISHED = {"fail", "failed", "pruned", "running", "waiting", "abandoned", "earlystopped"}
_NAMEABLE = "value", "context", *TOTAL_ROLES, "state", "date", "ticket", "tag"
_ROLES = *_NAMEABLE[:-1], "study", "id", "time", "probability"


class ResultLayout:
    """`action`, `context` and `tags` are lists of places, and `at` has each other role's place."""

    def __init__(
        self, codec: Codec, header: Sequence[str], sample: Sample, columns: Mapping[str, Any]
    ) -> None:
        self._codec = codec
        known = [*codec.columns, *codec.context_columns, *map(self._own, _NAMEABLE)]
        self.roles = Roles(header, sample, columns, known, [self._own("tag")])
        self.by_conditions: list[int] = []
        """Where the action's columns stand among the arms' conditions, if they are not a name."""
        self.context: list[int] = []
        """The place of each part of the context, unless one column has it all as JSON."""
        missing = self._take_action()
        lacking_context = self._take_context()
        totals = TotalRoles(self.roles, self._own)
        if not (missing or lacking_context or self._seems_ours()):
            totals.take()
        if "value" not in self.at and not self.roles.take_value(self._own("value")):
            missing.append(self._own("value"))
        missing += lacking_context
        if missing:
            self._refuse(missing)
        if codec.is_flat:
            self._take("probability")
            self.roles.take(self._own("probability"), "probability")
        if self._take("ticket"):
            self._take_our_own()
        self.is_ours = bool(self.at.keys() & {"study", "time"})
        """Whether it is a study's own export or sheet."""
        if not self.is_ours:
            self.roles.places.pop(self._own("id"), None)
        elif "time" in self.at:
            totals.take_exported(self.at["value"], self.at["time"])
        totals.require_whole()

    def _seems_ours(self) -> bool:
        headings = {heading.casefold() for heading in self.roles.free.values()}
        has = {role for role in ("ticket", "value", "study", "id") if self._own(role) in headings}
        return has >= {"ticket", "value"} and len(has) > 2

    def _own(self, role: str) -> str:
        return own_name(role, self._codec)

    def _take(self, role: str) -> bool:
        return self.roles.take_headed(self._own(role), self._own(role))

    @property
    def at(self) -> dict[str, int]:
        places = self.roles.places
        at = {role: places[self._own(role)][0] for role in _ROLES if self._own(role) in places}
        if (summed := at.get("successes", at.get("sum"))) is not None and "value" not in at:
            at["value"] = summed
        return at

    @property
    def named_tags(self) -> list[int]:
        return self.roles.places.get(self._own("tag"), [])

    @property
    def tags(self) -> list[int]:
        """A date is kept as one, and so is the ticket of some other system."""
        kept = ["date"] if self.is_ours else ["date", "ticket"]
        return [*self.named_tags, *(self.at[r] for r in kept if r in self.at), *self.roles.free]

    def _take_action(self) -> list[str]:
        """This and `_take_context` return the roles that have no column."""
        roles, wanted = self.roles, self._codec.columns
        # Optuna heads each parameter in the second way, and scikit-learn in the third.
        missing = [c for c in wanted if not roles.take_headed(c, c, f"params_{c}", f"param_{c}")]
        for part in self._codec.context_columns:
            roles.take_headed(part, part)
        self.action = [roles.places[c][0] for c in wanted if c in roles]
        if missing == wanted == ["arm"]:
            self.action = roles.places["arm"] if roles.take("arm") else self._take_conditions()
            return [] if self.action else missing
        return missing

    @property
    def _conditions(self) -> Sequence[str]:
        conditions = self._codec.space.conditions
        return [] if conditions is None else list(conditions[0])

    def _take_conditions(self) -> list[int]:
        """Arms may be known by the columns of the table that they came from."""
        places = []
        for index, heading in enumerate(self._conditions):
            if self.roles.take_headed(role := f"the arm's {heading}", heading):
                places += self.roles.places[role]
                self.by_conditions.append(index)
        return places

    def _take_context(self) -> list[str]:
        parts = self._codec.context_columns
        self.context = [self.roles.places[part][0] for part in parts if part in self.roles]
        if not self._codec.has_context or (not self.context and self._take("context")):
            return []
        return [part for part in parts if part not in self.roles] if parts else ["context"]

    def _refuse(self, missing: list[str]) -> None:
        roles = self.roles
        if missing == [self._own("value")] and size_columns(roles) and not self._codec.is_duel:
            raise InputError(f"{roles.lacking(*missing)}. Or name those of a total: {FORMS}")
        if self._own("value") in missing:
            refuse_other_kinds(roles)
        error = roles.lacking(*missing)
        is_votes = roles.usual("winner") and self._codec.columns[0] in missing
        if is_votes and not roles.named and not self._codec.is_duel:
            raise InputError(f"this looks like a table of votes, not of results: {error}")
        raise error

    def _take_our_own(self) -> None:
        """An export has a time and ids after its value; a sheet has its conditions before it."""
        roles, value = self.roles, self.at["value"]
        self._take("study")
        after = {name.casefold() for place, name in roles.free.items() if place > value}
        shown = {each.casefold() for each in self._conditions}
        for role in ("id", "time", "probability"):
            if role in after or role not in shown:
                self._take(role)
        times = roles.cells(self.at["time"]) if "time" in self.at else []
        if any(times) and not any(map(looks_like_date, times)):
            del roles.places[self._own("time")]
        # In a study's own table, a heading that is only like this one is a tag's.
        if self.at.keys() >= {"study", "probability"}:
            own = self._own("probability")
            if roles.headings[self.at["probability"]].casefold() != own:
                del roles.places[own]
        # A time or an id that someone added to a sheet is a tag like any other.
        if "study" in self.at and not self.at.keys() >= {"id", "time"}:
            for role in ("id", "time"):
                roles.places.pop(self._own(role), None)

    def take_by_contents(self, columns: Mapping[int, Column]) -> None:
        """The roles that only a whole column shows."""
        if self.is_ours:
            return

        def has_unfinished(place: int) -> bool:
            return not _UNFINISHED.isdisjoint(map(squeezed, columns[place].values))

        self.roles.take(self._own("state"), "state", has_unfinished)
        if not self.at.keys() & set(TOTAL_ROLES) and (sizes := size_columns(self.roles)):
            several = [place for place in sizes if np.any(columns[place].numbers() > 1)]
            self.roles.places[self._own("count")] = (several or sizes)[:1]

    def is_named(self, role: str) -> bool:
        return self._own(role) in self.roles.named

    def take_date(self, place: int) -> None:
        self.roles.places[self._own("date")] = [place]
