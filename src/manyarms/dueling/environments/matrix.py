"""The dueling environment: a matrix of win probabilities."""

import functools
import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import (
    MAX_ENTRIES,
    Floats,
    Integers,
    Names,
    NumbersOrFile,
    as_floats,
    as_names,
    read_only,
    rows_and_columns,
)
from manyarms.core.errors import InputError, located
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Environment
from manyarms.core.settings import Fraction, NonNegative, checked
from manyarms.dueling import winners
from manyarms.dueling.contexts import positions_of
from manyarms.dueling.environments.matrix_file import read_matrix, starts_matrix
from manyarms.dueling.lower_bound import lower_bound_constant
from manyarms.dueling.spaces import Duel, Items
from manyarms.dueling.structure import Structure
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.table import open_table
from manyarms.models.bradley_terry import require_item_count

_EXACT = 1e-6

TieChance = Annotated[NonNegative, Field(le=1)]


@compiled
class MatrixState(NamedTuple):
    matrix: Floats  # (K, K)
    shortfall: Floats  # (K, kinds) what one arm adds to each kind of regret
    weak_kind: int  # the kind that counts only the better arm, or -1
    ties: float
    first_seat: float

    def respond(self, rng: Generator, duel: Duel, regret: Floats) -> float:
        first, second = duel
        for kind in range(len(regret)):
            one, other = self.shortfall[first, kind], self.shortfall[second, kind]
            regret[kind] += min(one, other) if kind == self.weak_kind else one + other
        mean, draw = self.matrix[first, second], rng.random()
        if self.first_seat != 0.5:
            favoured = mean * self.first_seat
            mean = favoured / (favoured + (1.0 - mean) * (1.0 - self.first_seat))
        if self.ties > 0.0 and abs(draw - mean) < self.ties * min(mean, 1.0 - mean):
            return 0.5
        return 1.0 if draw < mean else 0.0


class PreferenceMatrix(Structure, Environment):
    """Duels decided by chance: `matrix[i][j]` is the probability that arm i beats arm j.

    `matrix` is an array, a data frame or the path of a text file. `P + P.T` must be 1, up to
    the rounding of its entries. The diagonal is 1/2, or empty throughout.

    With `best` the Condorcet winner, a duel (a, b) adds `P[best, a] + P[best, b] - 1` to the
    strong regret and `min(P[best, a], P[best, b]) - 1/2` to the weak regret. It adds
    `max(z) - (z[a] + z[b]) / 2` to the Copeland regret, z being the share of other arms beaten.
    Borda regret is the same with z the chance of beating another arm drawn at random.

    The judge may tie, scoring 1/2: `ties` is the chance of that between equal arms, and it falls
    in proportion to the weaker arm's entry. The entries are then mean scores. The judge may favour
    a seat: `first_seat` is the mean score of the first of two equal arms, and the first arm's odds
    grow by the same factor in every pair. Winners and regret are those of the fair matrix.
    """

    @checked
    def __init__(
        self,
        matrix: NumbersOrFile,
        names: Names | None = None,
        encoding: str = DEFAULT_ENCODING,
        ties: TieChance = 0.0,
        first_seat: Fraction = 0.5,
        separator: str | None = None,
    ) -> None:
        self.ties, self.first_seat = ties, first_seat
        if isinstance(matrix, str | os.PathLike):
            with open_table(matrix, encoding, separator, starts_matrix) as table:
                values, found_names = read_matrix(table)
                self._accept(values, found_names if names is None else names)
        elif hasattr(matrix, "columns"):
            self._accept(*_from_frame(matrix, names))
        else:
            self._accept(matrix, names)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        names: Names | None = None,
        encoding: str = DEFAULT_ENCODING,
        ties: float = 0.0,
        first_seat: float = 0.5,
        separator: str | None = None,
    ) -> Self:
        """The matrix in a file, with the names in its header or first column, if any."""
        return cls(path, names, encoding, ties, first_seat, separator)

    def _accept(self, values: Any, names: Any) -> None:
        require_item_count(rows_and_columns(values)[0] or 1)
        matrix = as_floats(values, "matrix", 2)
        count, columns = matrix.shape
        if count != columns:
            raise InputError(f"matrix must be square, but has {count} rows and {columns} columns")
        self.names = as_names(range(count) if names is None else names, count)
        self.space = Items(self.names)
        super().__init__(read_only(_consistent(matrix, self.names)))

        copeland, borda = winners.copeland_scores(self.matrix), winners.borda_scores(self.matrix)
        self._shortfall = {
            "copeland": (copeland.max() - copeland) / 2,
            "borda": (borda.max() - borda) / 2,
        }
        if self.condorcet_winner is None:
            reason = "it is measured from a Condorcet winner, and no arm beats all the others"
            self.undefined_kinds = {"strong": reason, "weak": reason}
        else:
            gaps = self.matrix[self.condorcet_winner] - 0.5
            self._shortfall = {"strong": gaps, "weak": gaps, **self._shortfall}
        self.regret_kinds = tuple(self._shortfall)

    @functools.cached_property
    def lower_bound_constant(self) -> float | None:
        """The c of Komiyama et al. (2015), if there is a Condorcet winner.

        A policy that is good on every such matrix has strong regret of at least `2 c ln n`, as
        n grows without limit.
        """
        best = self.condorcet_winner
        return None if best is None else lower_bound_constant(self.matrix, best)

    def lower_bound(self, rounds: Integers) -> Floats | None:
        # Ties and seats change how much a duel tells.
        if self.ties or self.first_seat != 0.5 or self.lower_bound_constant is None:
            return None
        return 2 * self.lower_bound_constant * np.log(rounds, dtype=float)

    def facts(self, horizon: int) -> Mapping[str, Any]:
        return {"structure": self}

    def __str__(self) -> str:
        best = self.condorcet_winner
        winner = "no Condorcet winner" if best is None else f"Condorcet winner {self.names[best]}"
        order = "a total order" if self.has_total_order else "no total order"
        return f"PreferenceMatrix of {len(self.names)} arms: {winner}, {order}"

    def start(self, horizon: int) -> MatrixState:
        return self.state_for(self.regret_kinds)

    def state_for(self, kinds: tuple[str, ...]) -> MatrixState:
        shortfall = read_only(np.column_stack([self._shortfall[kind] for kind in kinds]))
        weak_kind = kinds.index("weak") if "weak" in kinds else -1
        return MatrixState(self.matrix, shortfall, weak_kind, self.ties, self.first_seat)


def stacked(matrices: Any) -> tuple[Floats, tuple[str, ...]]:
    """The checked matrices, each in the first one's order of names, and those names."""
    if isinstance(matrices, str) or not isinstance(matrices, Sequence | np.ndarray):
        raise InputError("matrices must be a list of matrices")
    if not len(matrices):
        raise InputError("matrices is empty; give at least one")
    layers: list[Floats] = []
    for number, given in enumerate(matrices):
        with located(f"matrices[{number}]"):
            each = given if isinstance(given, PreferenceMatrix) else PreferenceMatrix(given)
            if each.ties or each.first_seat != 0.5:
                raise InputError("a judge who ties or favours a seat cannot be one of several")
            if not layers:
                names = each.names
                if len(matrices) * each.matrix.size > MAX_ENTRIES:
                    raise InputError(f"the matrices exceed the limit of {MAX_ENTRIES:,} entries")
            if set(each.names) != set(names):
                raise InputError(
                    f"its arms are {reprlib.repr(each.names)}, "
                    f"but those of the first are {reprlib.repr(names)}"
                )
            positions = positions_of(each.names)
            order = [positions[name] for name in names]
            layers.append(each.matrix[np.ix_(order, order)])
    return read_only(np.array(layers)), names


def _from_frame(frame: Any, names: Any) -> tuple[Any, Any]:
    rows = list(getattr(frame, "index", ()))
    if len(set(rows)) == len(frame.columns) and set(rows) == set(frame.columns):
        frame = frame[rows]
    return frame, frame.columns if names is None else names


def _consistent(matrix: Floats, names: tuple[str, ...]) -> Floats:
    """The matrix with its rounding evened out, or an error that names the faulty entry."""

    def entry(row: int, column: int) -> str:
        return f"P[{names[row]}][{names[column]}] = {matrix[row, column]:.10g}"

    if np.isnan(matrix.diagonal()).all():
        np.fill_diagonal(matrix, 0.5)
    possible = (matrix >= 0) & (matrix <= 1)
    if not possible.all():
        row, column = divmod(int(possible.argmin()), len(matrix))
        raise InputError(f"{entry(row, column)}, which is not a probability from 0 to 1")

    mirror = matrix.T.copy()
    misses = np.abs(matrix + mirror - 1)
    if misses.max() > _EXACT and (faulty := misses > _last_place(matrix) + _EXACT).any():
        row, column = divmod(int(faulty.argmax()), len(matrix))
        if row == column:
            raise InputError(f"{entry(row, row)}, but an arm beats itself with probability 0.5")
        raise InputError(
            f"{entry(row, column)} and {entry(column, row)} must add up to 1 (P + P^T = 1), "
            f"but add up to {matrix[row, column] + matrix[column, row]:.10g}"
        )
    margins = np.subtract(matrix, mirror, out=mirror)
    margins /= 2
    np.add(0.5, margins, out=matrix, where=misses > 0)
    # A tie that arithmetic left a hair off 1/2 must not crown a winner.
    matrix[np.abs(margins, out=margins) < winners.ROUNDING] = 0.5
    return matrix


def _last_place(matrix: Floats) -> float:
    """Two entries rounded to the same number of decimals can miss 1 by this much."""
    decimals = next((k for k in range(2, 6) if np.abs(matrix - matrix.round(k)).max() < 1e-7), 6)
    return 10.0**-decimals
