"""Which input goes with a duel, in a study of outputs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from manyarms.dueling.contents import Contents
from manyarms.dueling.spaces import Items
from manyarms.study.log.events import Tags

INPUT = "input"
SKIPPED = 0.5
"""The use that a duel without a result counts as, so that a skip brings another input."""


def has_inputs(space: object) -> bool:
    return isinstance(space, Items) and bool(space.lookup.inputs)


class InputUses:
    """It depends on no result, so the inputs that a pair meets are a fair sample of them all."""

    def __init__(self, contents: Contents, seed: int) -> None:
        self._contents, self._labels = contents, list(contents.inputs)
        self._places = {label: place for place, label in enumerate(self._labels)}
        # The fractions put the inputs in a random order, since a file's may go by topic.
        self._overall = np.random.default_rng(seed).random(len(self._labels)) * SKIPPED
        self._seated: defaultdict[tuple[str, ...], dict[int, float]] = defaultdict(dict)

    def add(self, duel: Sequence[str], tags: Tags | None, uses: float = 1.0) -> None:
        if (place := self._places.get(str((tags or {}).get(INPUT)))) is not None:
            self._overall[place] += uses
            used = self._seated[tuple(duel)]
            used[place] = used.get(place, 0.0) + uses

    def choose(self, duel: Sequence[str]) -> Tags:
        """The input least used by this pair; of those, in these seats; of those, by any pair."""
        own, swapped = np.zeros((2, len(self._labels)))
        for uses, seats in ((own, duel), (swapped, duel[::-1])):
            used = self._seated[tuple(seats)]
            uses[list(used)] = list(used.values())
        places = np.flatnonzero(self._contents.shared(*duel))
        for uses in (own + swapped, own, self._overall):
            places = places[uses[places] == uses[places].min()]
        return {INPUT: self._labels[places[0]]}
