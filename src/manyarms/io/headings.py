"""How headings are compared, and the one table of those that are usual for each kind of column."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from manyarms.core.errors import InputError, unknown
from manyarms.io.cells import as_text


def _ids_first(nouns: str) -> str:
    ends = "id", "uid", "idx", "index", "no", "number", "", "name", "text"
    return " ".join(noun + end for noun in nouns.split() for end in ends)


_ITEM = "(|model|item|player|team|name|system|option|candidate|variant|design|prompt|arm|id)"
_SO_MANY = "(total|unique|of|(n|no|num|number)(of)?)?"
_MEASURES = "yield|outcome|revenue|response|accuracy|conversion|purity|selectivity|meantest.+"
_DEEDS = "converted|clicked|purchased"

USUAL = {
    # Results and logs.
    "arm": "arm name variant action",
    "value": f"value reward loss feedback result score ({_MEASURES})(pct|percent)? {_DEEDS}",
    "context": "context",
    "probability": "probability actionprob(ability)?|pscore",
    "state": "state|status|trialstatus",
    "date": "dated time timestamp datetime createdat date day "
    "(event|exposure|log)(time|timestamp|date)|created|ts|dt|datum|fecha",
    # Rows that stand for several results.
    "count": "count n nobs",
    "trials": f"{_SO_MANY}(impressions|views|trials|visitors|users|samples|sessions|visits"
    "|pageviews|exposures|recipients)(count)?|samplesize|(visitor|user|session)count",
    "failures": f"{_SO_MANY}failures",
    "successes": f"{_SO_MANY}(conversions|clicks|orders|successes|purchases|signups|buyers"
    "|converters|converted(users|visitors)|transactions)",
    "mean": "value|reward|loss|feedback|result|score|.*(mean|avg|average|rate).*",
    "sd": "sd|std|stdev|stddev(samp)?|standarddeviation",
    "variance": "var(samp)?|variance",
    "sem": "sem|stderr(or)?|standarderror",
    "squares": ".*(sumsq|sqsum|sum(of)?squares?|squaredsum).*",
    "sum": "sum|total",
    "amount": "revenue|sales|spend|cost|profit|amount|orders|clicks|conversions",
    "rate": "conversion|converted|rate",
    "running total": "cum|cumulative|running",
    "time of loading": "(last)?(load|export|extract|refresh|updat|ingest|insert)(e|ed)?"
    "(at|on|date|time|timestamp)",
    # Arms.
    "name": "name",
    "row number": r"|#|n[or]|number|unnamed\d+|"
    "(.+_)?(id|index|idx|entry|row|round|run|trial|arm|sku|experiment|sample)(_?(no|nr|number))?",
    "remark": "(note|comment|remark|rep|replicate|repeat)s?",
    "outcome": "yield|outcome|result|reward",
    # Votes.
    "winner": f"winner (winner|winning){_ITEM}|result|outcome|preference|preferred|choice|chosen"
    "|vote|verdict|label|judge?ment|better|decision|selected|win",
    "score": "score",
    "ties": "(winner|is|n|num)?(tie|draw)[sd]?(count|bothbad)?",
    "votes": "count|n|weight|votes|times|frequency|freq|wins",
    "pair": f"{_ITEM}(pair(ing)?|match(up)?|fixture|comparison)|models|systems|items|players|teams",
    "valid": "(is)?valid(vote)?",
    "final score": "ft|fulltime|final",
    "input": _ids_first(
        "input prompt question query qid instruction task problem example document doc topic "
        "sourcerow"
    ),
    "voter": _ids_first(
        "voter worker annotator rater judge evaluator assessor labeler labeller reviewer "
        "respondent participant user username visitor customer client account "
        "subscriber session"
    )
    + " uid userpseudoid anonymousid distinctid",
    # What is left of a heading of votes without its side, as `model` is of `model_a`.
    "side's name": f"{_ITEM}(name|id)?",
    "side's text": f"({_ITEM}|choice|idea)(text|title|label)",
    "side's score": f"{_ITEM}(scores?|goals|points|pts)",
    "side's wins": f"({_ITEM}|n|num)(wins?|won|votes|count)|(winner|wins?){_ITEM}",
    "side won": f"(is|did|was)?{_ITEM}(is|was)?(selected|chosen|preferred|better|won|wins?|winner)"
    f"|(chose|prefers?|picked){_ITEM}",
    "length": "length|len|tokens|words|chars|characters|size|duration",
    "style": "bold|headers|lists|bullets|markdown|emojis?|latency",
    # Outputs.
    "item": "item model system variant name",
    "input's text": "input prompt question query instruction inputid promptid questionid",
    "output": "output response answer completion text summary",
    "file": "file path filename filepath image audio video",
    # Rankings and teams.
    "contest": "(game|match|race|heat|round|contest|event|ballot|voter|respondent)(id|no|number)?",
    "entrant": f"({_ITEM}|driver|runner|athlete)(name|id)?",
    "place": "rank|ranking|place|position|finish",
    "partner": ".*(partner|teammate).*",
}
"""For each kind, patterns with spaces between them, the most usual first. A pattern is tried on
the heading's words in lower case, both run together and joined by underscores."""

_WITH_UNITS = {"value", "date"}
_UNIT = re.compile(r"[(\[].*[)\]]$")


def words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def squeezed(text: str) -> str:
    """Without case, spaces or punctuation."""
    return "".join(words(text))


@functools.cache
def _patterns(kind: str) -> tuple[dict[str, int], list[tuple[int, re.Pattern[str]]]]:
    """With their places. Plain words are kept apart, since compiling would slow every command."""
    ranked = list(enumerate(USUAL[kind].split()))
    plain = {each: rank for rank, each in ranked if each.isalpha()}
    return plain, [(rank, re.compile(each)) for rank, each in ranked if each not in plain]


def _rank(kind: str, *spellings: str) -> int | None:
    plain, patterns = _patterns(kind)
    ranks = [plain[each] for each in spellings if each in plain]
    ranks += [rank for rank, pattern in patterns if any(map(pattern.fullmatch, spellings))]
    return min(ranks, default=None)


@functools.lru_cache(2**12)
def _spellings(heading: str) -> tuple[str, str]:
    parts = words(heading) or [heading]
    return "".join(parts), "_".join(parts)


def preference(kind: str, heading: str) -> int | None:
    """Lower for a heading that is more usual for this kind of column; None if it is not usual."""
    rank = _rank(kind, *_spellings(heading))
    if rank is None and kind in _WITH_UNITS:
        bare = _rank(kind, squeezed(_UNIT.sub("", heading)))
        return None if bare is None else len(USUAL[kind].split()) + bare
    return rank


def is_usual(kind: str, heading: str) -> bool:
    return preference(kind, heading) is not None


def mentions(kind: str, heading: str) -> bool:
    """Whether any one word of the heading is usual."""
    return any(is_usual(kind, word) for word in words(heading))


def usual_among(kind: str, headings: Sequence[str]) -> list[int]:
    """The places of the usual ones, the most usual first."""
    ranks = ((preference(kind, heading), place) for place, heading in enumerate(headings))
    return [place for _, place in sorted(each for each in ranks if each[0] is not None)]


def match_column(headings: Sequence[str], name: object) -> int | None:
    """The place of the heading that is spelled most nearly so."""
    for spelled in (str, str.casefold, squeezed):
        wanted = spelled(as_text(name))
        found = [place for place, each in enumerate(headings) if spelled(each) == wanted != ""]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are headed {name!r}")
        if found:
            return found[0]
    return None


def find_column(headings: Sequence[str], name: object) -> int:
    if (place := match_column(headings, name)) is None:
        raise unknown("column", name, headings)
    return place
