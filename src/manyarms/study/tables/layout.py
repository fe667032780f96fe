"""Which column of a table of results holds what."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.io.dates import parse_dates
from manyarms.io.table import Sample, match_column, named_columns
from manyarms.study.codecs import Codec
from manyarms.study.tables.exports import own_name

FINISHED = {"complete", "completed", "finished", "done", "ok", "success"}
_UNFINISHED = {"fail", "failed", "pruned", "running", "waiting", "abandoned", "early_stopped"}
_ROLES = "value", "context", "count", "trials", "state", "ticket", "tag"
_VALUES = "value", "reward", "loss", "feedback", "result", "score"
_COUNTS = "count", "n", "impressions", "views", "trials", "visitors", "users", "samples"


class ResultLayout:
    """`action` and `tags` are lists of places, and `at` has the place of each other role."""

    def __init__(
        self, codec: Codec, header: Sequence[str], sample: Sample, columns: Mapping[str, Any]
    ) -> None:
        roles, tag = {own_name(role, codec): role for role in _ROLES}, own_name("tag", codec)
        named = named_columns(
            header, columns, [*codec.columns, *codec.context_columns, *roles], [tag]
        )
        taken = {place for places in named.values() for place in places}
        self._codec, self._free = codec, {k: h for k, h in enumerate(header) if k not in taken}
        self.tags = named.pop(tag, [])
        self.at = {roles[role]: places[0] for role, places in named.items() if role in roles}
        # Optuna heads each parameter so.
        action = {
            c: named[c][0] if c in named else self._find(c, f"params_{c}") for c in codec.columns
        }
        parts = {c: named[c][0] if c in named else self._find(c) for c in codec.context_columns}
        self.context = [place for place in parts.values() if place is not None]
        """The place of each part of the context, unless one column has it all as JSON."""
        if action == {"arm": None}:
            action["arm"] = self._find("name", "variant", *["action"] * codec.is_flat)
        self.action = [place for place in action.values() if place is not None]
        self.by_conditions = self._conditions() if action == {"arm": None} else []
        missing = [] if self.by_conditions else [c for c in action if action[c] is None]
        missing += [own_name("value", codec)] * (not self._take("value", *_VALUES))
        if codec.has_context and (self.context or not self._take("context")):
            missing += [c for c in parts if parts[c] is None] if parts else ["context"]
        if codec.is_flat:
            self._take("probability")
        if missing:
            options = " ".join(f"--column {role}=NAME" for role in missing)
            raise InputError(
                f"cannot tell which of the columns {list(header)} is {' or '.join(missing)}. "
                f"Say so with {options} (in Python, columns=)"
            )
        if self._take("ticket"):
            self._take_our_own(sample)
        if not self.at.keys() & {"study", "time"}:
            self.tags += [self.at[role] for role in ("ticket", "id") if role in self.at]
            self.at.pop("id", None)
            self._take_others(sample)
        self.tags += self._free

    def _find(self, *headings: str) -> int | None:
        for heading in headings:
            if (found := match_column(list(self._free.values()), heading)) is not None:
                del self._free[place := list(self._free)[found]]
                return place
        return None

    def _take(self, role: str, *headings: str) -> bool:
        if role not in self.at:
            place = self._find(*(own_name(each, self._codec) for each in headings or [role]))
            self.at |= {} if place is None else {role: place}
        return role in self.at

    def _conditions(self) -> list[int]:
        """Arms may be known by the columns of the table that they came from."""
        conditions = getattr(self._codec.space, "conditions", None)
        found = [] if conditions is None else [self._find(each) for each in conditions[0]]
        self.action = [place for place in found if place is not None]
        return [index for index, place in enumerate(found) if place is not None]

    def _take_our_own(self, sample: Sample) -> None:
        """An export has a time and ids after its value; a sheet has its conditions before it."""
        self._take("study")
        after = {name.casefold() for place, name in self._free.items() if place > self.at["value"]}
        conditions = getattr(self._codec.space, "conditions", None)
        shown = set() if conditions is None else {each.casefold() for each in conditions[0]}
        for role in ("id", "time", "probability"):
            if role in after or role not in shown:
                self._take(role)
        if (place := self.at.get("time")) is not None:
            times = [row[place] for row in sample if place < len(row)]
            if any(times) and np.isnan(parse_dates(times)).all():
                self.tags.append(self.at.pop("time"))
        # A time or an id that someone added to a sheet is a tag like any other.
        if "study" in self.at and not self.at.keys() >= {"id", "time"}:
            self.tags += [self.at.pop(role) for role in ("id", "time") if role in self.at]

    def _take_others(self, sample: Sample) -> None:
        if not self.at.keys() & {"count", "trials"}:
            self._take("total", *_COUNTS)
        for place, name in list(self._free.items()):
            if name.casefold() in ("state", "status", "trial_status"):
                cells = {row[place].casefold() for row in sample if place < len(row)}
                if cells & _UNFINISHED:
                    self._take("state", name)
