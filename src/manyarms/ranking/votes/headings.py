"""The usual headings of what votes share, and of the traits of their two sides."""

from collections.abc import Iterator, Sequence

from manyarms.io.table import squeezed, words

# In order of preference. Each may end in id, and an id is preferred to a text.
_INPUTS = (
    "input prompt question query qid instruction task problem example document doc topic sourcerow"
)
# It stands for the input where a row has several verdicts, which are on the same two answers.
SOURCE_ROW = "source row"
_VOTERS = (
    "voter worker annotator rater judge evaluator assessor labeler labeller reviewer respondent "
    "participant user username session"
)
_SIDES = ("a", "b"), ("1", "2"), ("first", "second"), ("left", "right"), ("x", "y")
_SIDES_BY_RESULT = ("chosen", "rejected"), ("winner", "loser")
_LENGTHS = {"length", "len", "tokens", "words", "chars", "characters", "size", "duration"}
_STYLES = {"bold", "headers", "lists", "bullets", "markdown", "emoji", "emojis", "latency"}
_TEXTS = {"response", "answer", "output", "completion", "text", "summary"}
_MOST_OFFERED = 4


def _usual(kinds: str, headings: Sequence[str]) -> str | None:
    spelled = {squeezed(heading): heading for heading in reversed(headings)}
    ends = "id", "uid", "idx", "index", "no", "number", "", "name", "text"
    usual = (kind + end for kind in kinds.split() for end in ends)
    return next((spelled[each] for each in usual if each in spelled), None)


def input_heading(headings: Sequence[str]) -> str | None:
    return _usual(_INPUTS, headings)


def voter_heading(headings: Sequence[str]) -> str | None:
    return _usual(_VOTERS, headings)


def usual_clusters(headings: Sequence[str]) -> list[str]:
    """The column of inputs and the column of voters, where there are such."""
    return [each for each in (input_heading(headings), voter_heading(headings)) if each]


def usual_traits(headings: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Pairs of columns such as length_a and length_b, or the texts if nothing measures them."""
    by_words = {tuple(words(heading)): heading for heading in headings}

    def pairs(known: set[str]) -> Iterator[tuple[str, tuple[str, str]]]:
        for parts, heading in by_words.items():
            for one, other in _SIDES + _SIDES_BY_RESULT:
                twin = tuple(other if word == one else word for word in parts)
                stem = [word for word in parts if word != one]
                if twin != parts and twin in by_words and known & set(stem) and "id" not in stem:
                    yield "_".join(stem), (heading, by_words[twin])

    measured = dict(pairs(_LENGTHS)) or dict(pairs(_TEXTS))
    return dict(list((measured | dict(pairs(_STYLES))).items())[:_MOST_OFFERED])


def usual_columns(headings: Sequence[str]) -> list[str]:
    traits = usual_traits(headings).values()
    return [*usual_clusters(headings), *(heading for pair in traits for heading in pair)]
