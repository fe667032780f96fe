"""What users note beside a result, such as who voted."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.text import require_unicode
from manyarms.study.codecs.base import Codec
from manyarms.study.log.events import Tags

MAX_TAGS, MAX_TEXT = 100, 100_000
OWN_COLUMNS = "ticket", "context", "value", "time", "id", "probability", "study"


def checked_tags(tags: Any, codec: Codec) -> Tags | None:
    """A private copy, or None if there are none."""
    if tags is None:
        return None
    if not isinstance(tags, Mapping):
        raise InputError(f"tags must be a dict, such as {{'voter': 'v1'}}, not {tags!r}")
    if len(tags) > MAX_TAGS:
        raise InputError(f"there are {len(tags):,} tags; the limit is {MAX_TAGS}")
    taken, plain = {*OWN_COLUMNS, *codec.headings}, {}
    for name, value in tags.items():
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_TEXT:
            raise InputError(f"a tag's name must be a word, not {name!r:.50}")
        if name.casefold() in taken:
            raise InputError(f"the tag {name!r} has the name of a column of the history")
        plain[name] = value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str):
            if len(value) > MAX_TEXT:
                raise InputError(f"the tag {name!r} is longer than {MAX_TEXT:,} characters")
        elif not (value is None or (isinstance(value, int | float) and abs(value) < math.inf)):
            raise InputError(f"the tag {name!r} must be text or a finite number, not {value!r:.50}")
    require_unicode(plain, "a tag")
    return plain or None
