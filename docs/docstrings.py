"""Teaches Griffe, which reads the source for the API reference, two of this project's habits."""

import re
from typing import Any

import griffe

HEADING = re.compile(r"^(Papers?|Assumes|Guarantee|Cost|Departures):", re.MULTILINE)


class Habits(griffe.Extension):
    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        # `@settings` makes a dataclass, whose fields are the constructor's arguments.
        for decorator in cls.decorators:
            if decorator.callable_path == "manyarms.core.settings.settings":
                decorator.value = griffe.ExprName("dataclasses.dataclass")
        if cls.docstring:
            cls.docstring.value = HEADING.sub(r"\n**\1:**", cls.docstring.value)
