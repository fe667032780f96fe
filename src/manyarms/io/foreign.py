"""Files that are no tables of text, known by how they begin."""

import re

from manyarms.core.errors import InputError

NO_RANKINGS = "manyarms does not read rankings; it takes votes on two items at a time"
HEAD_BYTES = 2**12
_PREFLIB = f"a PrefLib file of rankings. {NO_RANKINGS}"
_PREFLIB_ENDINGS = (".soc", ".soi", ".toc", ".toi")
_BEGINNINGS = {
    rb"(#.*\n)*# (DATA TYPE|NUMBER ALTERNATIVES):": _PREFLIB,
    rb"\d+: *\{?\d+\}?(, *\{?\d+\}?){2,}\r?\n": _PREFLIB,
    rb'\[\w+ "[^"]*"\]': "a PGN file of chess games, not a table. Give a table with the columns "
    "white, black and result",
    rb"(shared |(\d+(:[-+.\de]+){2} ?)+)\||[-+.\d]+ \|\w* [^\s|]+:[^|]*\n": "a Vowpal Wabbit log, "
    "not a table. Give a table with a column for each of the arm, the value and the probability",
    rb"[-+.\d]+( qid:\d+)? \d+:[-+.\de]+ \d+:[-+.\de]+\s": "a LIBSVM file, not a table",
    rb"(?i:(%.*\n\s*+)*+@relation\s)": "an ARFF file, not a table. Save it as CSV",
    rb"(?i:<(\?xml|!doctype|html|table)\b)": "an HTML or XML file, not a table. Save it as CSV",
    rb"%PDF-": "a PDF file, not a table",
    rb"SQLite format 3": "a database, not a table. If it is a study, export it first",
    rb"PK\x03\x04": "a workbook or an archive, not text. Unpack it, or give it its true ending",
    rb"PAR1\x15": "a Parquet file, not text. End its name with .parquet",
    rb"\xd0\xcf\x11\xe0": "an old Office file, not text. End a workbook's name with .xls",
    rb"\x80[\x02-\x05]|\x93NUMPY|ARROW1": "a pickle, NumPy or Arrow file. Save it as CSV",
}


def refuse_foreign(head: bytes, suffix: str) -> None:
    """They would be misread as tables, or refused for a wrong reason."""
    if suffix in _PREFLIB_ENDINGS:
        raise InputError(f"this is {_PREFLIB}")
    head = head[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip()
    for beginning, kind in _BEGINNINGS.items():
        if re.match(beginning, head):
            raise InputError(f"this is {kind}")
