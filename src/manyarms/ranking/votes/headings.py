"""The columns for what votes share, and for the traits of their two sides."""

from collections.abc import Iterator, Sequence

from manyarms.io.headings import mentions, usual_among, words

# It stands for the input where a row has several verdicts, which are on the same two answers.
SOURCE_ROW = "source row"
_SIDES = ("a", "b"), ("1", "2"), ("first", "second"), ("left", "right"), ("x", "y")
_SIDES_BY_RESULT = ("chosen", "rejected"), ("winner", "loser")
_MOST_OFFERED = 4


def _most_usual(kind: str, headings: Sequence[str]) -> str | None:
    return next((headings[place] for place in usual_among(kind, headings)), None)


def input_heading(headings: Sequence[str]) -> str | None:
    return _most_usual("input", headings)


def voter_heading(headings: Sequence[str]) -> str | None:
    return _most_usual("voter", headings)


def usual_clusters(headings: Sequence[str]) -> list[str]:
    """The column of inputs and the column of voters, where there are such."""
    return [each for each in (input_heading(headings), voter_heading(headings)) if each]


def usual_traits(headings: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Pairs of columns such as length_a and length_b, or the texts if nothing measures them."""
    by_words = {tuple(words(heading)): heading for heading in headings}

    def pairs(kind: str) -> Iterator[tuple[str, tuple[str, str]]]:
        for parts, heading in by_words.items():
            for one, other in _SIDES + _SIDES_BY_RESULT:
                twin = tuple(other if word == one else word for word in parts)
                stem = [word for word in parts if word != one]
                is_trait = mentions(kind, " ".join(stem)) and "id" not in stem
                if twin != parts and twin in by_words and is_trait:
                    yield "_".join(stem), (heading, by_words[twin])

    measured = dict(pairs("length")) or dict(pairs("output"))
    return dict(list((measured | dict(pairs("style"))).items())[:_MOST_OFFERED])


def usual_columns(headings: Sequence[str]) -> list[str]:
    traits = usual_traits(headings).values()
    return [*usual_clusters(headings), *(heading for pair in traits for heading in pair)]
