"""The things that duel."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manyarms.core.arrays import Names, as_names
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Space
from manyarms.core.settings import checked
from manyarms.core.text import counted
from manyarms.dueling.contents import ContentRow, Contents, content_rows
from manyarms.models.bradley_terry import require_item_count

Duel = tuple[int, int]


@compiled
class DuelGuard(NamedTuple):
    items: int

    def allows(self, duel: Duel) -> bool:
        first, second = duel
        return 0 <= first < self.items and 0 <= second < self.items


class Items(Space):
    """Named items. An action is a pair of indices, and the feedback is the first one's score.

    `names` may be a dict that gives each item's content, as a text or a `pathlib.Path`, or its
    outputs, as a dict from each input to such a content. `contents` gives the same as rows of
    item, input, text and file, which is how a study stores them.

    Examples:
        >>> prompts = dueling.Items({"short": "Answer briefly.", "polite": "Please answer."})
        >>> sorted(ma.Study.create(None, prompts).ask().action)
        ['polite', 'short']
    """

    family = "dueling"
    names: tuple[str, ...]
    context_count = 0

    @checked
    def __init__(self, names: Names, contents: Sequence[ContentRow] = ()) -> None:
        self.names = as_names(names)
        require_item_count(len(self.names))
        self.contents = (*contents, *(content_rows(names) if isinstance(names, Mapping) else ()))
        self.lookup = Contents(self.names, self.contents)

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        inputs = f" on {counted(len(self.lookup.inputs), 'input')}" * bool(self.lookup.inputs)
        return f"{len(self):,} items{inputs}"

    @property
    def action_form(self) -> str:
        return f"a tuple of two integers from 0 to {len(self) - 1}"

    def guard(self) -> DuelGuard:
        return DuelGuard(len(self))

    def name(self, action: Duel) -> tuple[str, str]:
        return self.names[action[0]], self.names[action[1]]
