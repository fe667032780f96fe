"""A contextual bandit made from any labelled table."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers, NumbersOrFile, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.noise import AnyNoise, Gaussian, NoiseState, require_possible_mean
from manyarms.core.protocol import Environment
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Real, checked
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.headings import find_column
from manyarms.io.table import open_table
from manyarms.linear.context_arms import MAX_CONTEXT_ARMS, ContextArms
from manyarms.linear.context_tables import encoded_contexts, holds_numbers, numbers_of
from manyarms.linear.encoding import Headings, all_columns, require_distinct

_NO_NOISE = Gaussian(0.0)


@compiled
class LabelledState(NamedTuple):
    contexts: Floats  # (n, C)
    labels: Integers  # (n,)
    order: Integers  # (n,) shuffled as far as this pass has come
    rounds: Integers  # (1,)
    shown: Floats  # (C,)
    right: float
    wrong: float
    noise: NoiseState

    def context(self, rng: Generator) -> Floats:
        place = self.rounds[0] % len(self.order)
        other = place + uniform_index(rng, len(self.order) - place)
        row = self.order[other]
        self.order[other], self.order[place] = self.order[place], row
        self.rounds[0] += 1
        for column in range(len(self.shown)):
            self.shown[column] = self.contexts[row, column]
        return self.shown

    def respond(self, rng: Generator, arm: int, regret: Floats) -> float:
        if arm == self.labels[self.order[(self.rounds[0] - 1) % len(self.order)]]:
            return self.noise.around(rng, self.right)
        regret[0] += self.right - self.wrong
        regret[1] += 1.0
        return self.noise.around(rng, self.wrong)


class Labelled(Environment):
    """Each row of a table is a context, and its `label` is the right arm.

    The rows come in a new random order in each pass. The right arm's mean reward is `right` and
    any other's is `wrong`; for clicks, give two chances and `noise=Bernoulli()`. The regret of the
    kind "mistakes" counts the wrong arms.

    `table` is a path or a data frame. Columns of text are categories, as are those listed in
    `categorical`, and the rest are numbers. Those in `ignore` are left out.
    """

    regret_kinds = ("cumulative", "mistakes")

    @checked
    def __init__(
        self,
        table: NumbersOrFile,
        label: str = "label",
        right: Real = 1.0,
        wrong: Real = 0.0,
        noise: AnyNoise = _NO_NOISE,
        ignore: Headings = (),
        categorical: Headings = (),
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        if not wrong < right:
            raise InputError(f"right = {right} must be more than wrong = {wrong}")
        require_possible_mean(noise, right, "of the right arm")
        require_possible_mean(noise, wrong, "of a wrong arm")
        self.label, self.right, self.wrong, self.noise = label, right, wrong, noise
        self.ignore, self.categorical = ignore, categorical
        if isinstance(table, str | os.PathLike):
            self.table = os.fspath(table)
        with open_table(table, encoding, separator, decimal=decimal) as found:
            columns = all_columns(found)
            headings = [column.heading for column in columns]
            labels, *unused = (columns[find_column(headings, each)] for each in (label, *ignore))
            forced = [columns[find_column(headings, each)] for each in categorical]
            labels.refuse(labels.each(len) == 0, "not a label")
            labels.refuse_errors()
            if labels not in forced:
                require_distinct(labels.heading, labels.used)
            if not 2 <= len(names := sorted(labels.used)) <= MAX_CONTEXT_ARMS:
                raise InputError(
                    f"{labels.heading} has {len(names):,} different values; labels are from 2 to "
                    f"{MAX_CONTEXT_ARMS:,} classes"
                )
            used = [c for c in columns if c.heading and c is not labels and c not in unused]
            numbers = [c for c in used if c not in forced and holds_numbers(c)]
            categories = [c for c in used if c not in numbers]
            self.space = ContextArms(
                names, [c.heading for c in numbers], [c.heading for c in categories]
            )
            self.contexts = read_only(encoded_contexts(list(map(numbers_of, numbers)), categories))
        arms = {name: arm for arm, name in enumerate(names)}
        self.labels = read_only(labels.each(arms.get).astype(np.int64))

    def __len__(self) -> int:
        return len(self.labels)

    def table_contents(self) -> object:
        return self.space, self.contexts, self.labels

    def facts(self, horizon: int) -> dict[str, Any]:
        low, high = self.noise.feedback_range(self.wrong, self.right)
        # To a linear model, what it cannot fit is noise too.
        return {"bounds": (low, high), "noise_sd": (high - low) / 2}

    def start(self, horizon: int) -> LabelledState:
        return LabelledState(
            contexts=self.contexts,
            labels=self.labels,
            order=np.arange(len(self)),
            rounds=np.zeros(1, np.int64),
            shown=np.zeros(self.contexts.shape[1]),
            right=self.right,
            wrong=self.wrong,
            noise=self.noise.start(),
        )
