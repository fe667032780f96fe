"""The errors that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the place."""


class UnknownTicket(InputError):
    """The study has no ticket or result with this id."""


class Conflict(InputError):
    """The study already holds something else for this ticket."""


class StorageError(Exception):
    """A study's store cannot be reached or written. It is not the user's mistake."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.results: dict[int, object] = {}
        """From `Study.run`: what was evaluated but not stored, by ticket."""


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, suggesting the nearest."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    typed = str(name).casefold()
    nearest = get_close_matches(typed, by_spelling)
    # Two letters swapped is the likeliest slip.
    nearest.sort(key=lambda spelling: sorted(spelling) != sorted(typed))
    if nearest:
        hint = f"did you mean {by_spelling[nearest[0]]!r}?"
    elif by_spelling:
        hint = "choose from " + ", ".join(by_spelling.values())
    else:
        hint = "there are none"
    return InputError(f"unknown {what} {name!r}; {hint}")


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs the {extra} extra: pip install "manyarms[{extra}]"')


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised within."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise
