"""What items stand for: a text or a file each, or one for each input."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.text import short_label

MAX_CONTENTS, MAX_CHARACTERS = 1_000_000, 200_000_000
# A page may serve these files, so a study can list no other kind.
MEDIA = {
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".svg"], "image"),
    **dict.fromkeys([".wav", ".mp3", ".ogg", ".opus", ".flac", ".m4a", ".aac"], "audio"),
    **dict.fromkeys([".mp4", ".webm", ".mov"], "video"),
}

ContentRow = tuple[str, str | None, str | None, str | None]
"""An item, an input or None, and then either a text or a file's absolute path."""


class Content(NamedTuple):
    """One of the two is None."""

    text: str | None
    file: Path | None = None

    @property
    def kind(self) -> str:
        """text, image, audio or video."""
        return "text" if self.file is None else MEDIA[self.file.suffix.lower()]


class Display(NamedTuple):
    """What a voter is shown for one duel. A file's own name may give its item away."""

    input: str | None
    first: Content
    second: Content


def setting_content(point: Mapping[str, Any] | Sequence[float]) -> Content:
    """A line for each parameter or coordinate."""
    if not isinstance(point, Mapping):
        point = {f"x{axis}": value for axis, value in enumerate(point, start=1)}
    shown = (f"{value:.4g}" if isinstance(value, float) else value for value in point.values())
    return Content("\n".join(f"{name} = {each}" for name, each in zip(point, shown, strict=True)))


def content_row(name: str, given_input: str | None, content: object) -> ContentRow:
    if isinstance(content, str):
        return name, given_input, content, None
    if not isinstance(content, os.PathLike):
        raise InputError(f"a content is a text or a pathlib.Path, not {content!r:.50}")
    if not (path := Path(os.path.realpath(content))).is_file():
        raise InputError(f"there is no file {os.fspath(content)}")
    return name, given_input, None, str(path)


def content_rows(items: Mapping[Any, Any]) -> Iterator[ContentRow]:
    """From `{name: content}` or `{name: {input: content}}`.

    A number or an object, such as the model behind the name, is the caller's own and no content.
    """
    for name, content in items.items():
        with located(f"the item {name!r}"):
            if isinstance(content, Mapping):
                yield from (content_row(str(name), str(key), each) for key, each in content.items())
            elif isinstance(content, Sequence | os.PathLike):
                yield content_row(str(name), None, content)


class Contents:
    """Checked rows, to be looked up by item and by an input's label."""

    def __init__(self, names: Sequence[str], rows: Iterable[ContentRow]) -> None:
        self.inputs: dict[str, str] = {}
        """The text of each label."""
        self._held: dict[str, dict[str | None, Content]] = {name: {} for name in names}
        self._has: dict[str, Flags] = {}
        characters = 0
        for count, (name, given_input, text, file) in enumerate(rows, start=1):
            characters += len(given_input or "") + len(text or "")
            if count > MAX_CONTENTS or characters > MAX_CHARACTERS:
                raise InputError(
                    f"the limits are {MAX_CONTENTS:,} contents and {MAX_CHARACTERS:,} characters"
                )
            self._add(name, given_input, Content(text, None if file is None else Path(file)))
        if self.inputs:
            self._require_outputs()

    def _add(self, name: str, given_input: str | None, content: Content) -> None:
        if name not in self._held:
            raise unknown("item", name, self._held)
        if (content.text is None) == (content.file is None):
            raise InputError(f"a content of {name!r} must be either a text or a file")
        if content.file and content.file.suffix.lower() not in MEDIA:
            raise InputError(
                f"{content.file} is not an image, a sound or a video: {' '.join(MEDIA)}"
            )
        label = None
        if given_input is not None:
            if not given_input.strip():
                raise InputError(f"an input of {name!r} is blank")
            self.inputs[label := short_label(given_input)] = given_input
        if self._held[name].setdefault(label, content) != content:
            which = "contents" if label is None else f"outputs for the input {label!r}"
            raise InputError(f"{name!r} has two different {which}")

    def _require_outputs(self) -> None:
        labels: dict[frozenset[str | None], str] = {}
        for name, held in self._held.items():
            if None in held or not held:
                raise InputError(f"{name!r} needs outputs for inputs, as the other items have")
            labels.setdefault(frozenset(held), name)
        for own, name in labels.items():
            for others, other in labels.items():
                if own.isdisjoint(others):
                    raise InputError(f"{name!r} and {other!r} have no input in common")

    def shared(self, first: str, second: str) -> Flags:
        """For each of `inputs`, whether both have an output."""
        for name in {first, second} - self._has.keys():
            self._has[name] = np.array([label in self._held[name] for label in self.inputs])
        return self._has[first] & self._has[second]

    def display(self, first: str, second: str, label: str | None) -> Display:
        """An item with no content is shown by its name."""
        if not self.inputs:
            sides = (self._held[name].get(None, Content(name)) for name in (first, second))
            return Display(None, *sides)
        if not (label and label in self._held[first] and label in self._held[second]):
            raise InputError(f"{first!r} and {second!r} have no outputs for the input {label!r}")
        return Display(self.inputs[label], self._held[first][label], self._held[second][label])
