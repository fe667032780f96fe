"""Action sets whose members have features."""

import functools
import math
import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import PlainValidator

from manyarms.core.annotations import UNCHECKED, Frame, GivenContext
from manyarms.core.arrays import (
    Floats,
    Names,
    Numbers,
    NumbersOrFile,
    as_finite,
    as_names,
    read_only,
    rows_and_columns,
    transposed,
)
from manyarms.core.errors import InputError
from manyarms.core.protocol import Space
from manyarms.core.settings import Whole, checked
from manyarms.finite.spaces import ArmSet
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.table import open_table
from manyarms.linear.arm_roles import ArmColumns
from manyarms.linear.design import Design, find_design
from manyarms.linear.encoding import Encoded, Headings, all_columns, encode
from manyarms.linear.guards import PointGuard, RowGuard
from manyarms.linear.limits import MAX_ARMS, MAX_DIMENSION, ArmCount, Dimension, require_size

_BLOCK_ENTRIES = 2**20


def require_length(length: int, dimension: int, what: str) -> None:
    if length != dimension:
        raise InputError(f"{what} has {length} entries, but arms have {dimension} features")


class FixedSet(Space):
    """Actions that are the same in every round."""

    family = "linear"
    dimension: int

    @property
    @abstractmethod
    def radius(self) -> float:
        """The largest norm of an action."""

    @abstractmethod
    def extremes(self, vectors: Floats) -> tuple[float, float]:
        """The least and the greatest `<a, vector>`, over the actions and the rows of `vectors`."""

    def require_length(self, length: int, what: str) -> None:
        require_length(length, self.dimension, what)


class Arms(FixedSet, ArmSet):
    """A fixed, finite set of arms, one row of `features` each. An action is a row's index.

    `features` may be the path of a table, which is read as `Arms.read` does by default.
    With `names` alone the arms share nothing: each has one feature, of its own.
    `conditions` is a table in your own words, a header and then a row for each arm, which a
    study's tickets show. `feature_names` says what each feature is, and each list in `one_hot`
    has the places of the features that one-hot encode one category. A table gives all three.

    Examples:
        >>> linear.Arms([[1, 0], [0, 1], [0.7, 0.7]], names=["east", "north", "between"]).dimension
        2
        >>> len(linear.Arms(names=["A", "B", "C"]))
        3
    """

    results: list[tuple[str, float]] | None = None
    """The filled cells of the table's `outcome`, from which a new study starts."""

    @checked
    def __init__(
        self,
        features: NumbersOrFile = None,  # type: ignore[assignment]
        names: Names | None = None,
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        conditions: Numbers | None = None,
        feature_names: Sequence[str] | None = None,
        one_hot: Sequence[Sequence[Whole]] | None = None,
        decimal: str | None = None,
    ) -> None:
        if features is None:
            if not (names := () if names is None else as_names(names)):
                raise InputError("Arms needs features, or the names of the arms")
            if len(names) > MAX_DIMENSION:
                raise InputError(
                    f"there are {len(names):,} names; the limit without features is "
                    f"{MAX_DIMENSION:,}"
                )
            features = np.eye(len(names))
        if isinstance(features, str | os.PathLike):
            table = Arms.read(features, encoding=encoding, separator=separator, decimal=decimal)
            features = table.features
            feature_names = table.feature_names if feature_names is None else feature_names
            one_hot = table.one_hot if one_hot is None else one_hot
            names = table.names if names is None else names
            conditions = table.conditions if conditions is None else conditions
        require_size(*rows_and_columns(features))
        self.features = as_finite(features, "features", 2)
        arms, self.dimension = self.features.shape
        require_size(arms, self.dimension)
        self.names = None if names is None else as_names(names, arms)
        self.conditions = None if conditions is None else np.array(conditions, object)
        if self.conditions is not None and self.conditions.shape[:-1] != (arms + 1,):
            raise InputError(f"conditions must be a header and {arms:,} rows of its length")
        self.feature_names: tuple[str, ...] | None = None
        if feature_names is not None:
            self.require_length(len(feature_names), "feature_names")
            self.feature_names = tuple(feature_names)
        self.one_hot: list[list[int]] | None = None
        if one_hot is not None:
            self.one_hot = [list(each) for each in one_hot]
            places = [place for each in one_hot for place in each]
            if len(set(places) & set(range(self.dimension))) < len(places):
                raise InputError(
                    f"one_hot must list places from 0 to {self.dimension - 1}, each at most once"
                )

    @staticmethod
    @checked
    def read(
        path: str | os.PathLike[str],
        names: str | None = None,
        features: Headings | None = None,
        ignore: Headings = (),
        categorical: Headings = (),
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        outcome: str | None = None,
        missing: Headings = (),
        decimal: str | None = None,
    ) -> "Arms":
        """Arms from a table with a row for each. Numbers are kept, and text is one-hot encoded.

        Args:
            names: The column of names. The default is one headed `name`, or else the first with
                different text in every row, or else one of row numbers.
            features: The columns to use. The default is all but the names, row numbers (headed
                `id`, `entry`, `index` or the like), empty columns and text that never repeats.
            ignore: Columns to leave out.
            categorical: Columns of numbers to encode as categories.
            outcome: A column whose filled cells are past results. Rows that differ in nothing
                else are then one arm.
            missing: Words in the outcome that mean no result, as a blank and `pending` do.
            decimal: The decimal mark, "." or ",", if a cell such as 1.200 leaves it unclear.
        """
        given = ArmColumns(names, features, ignore, categorical, outcome, missing)
        with open_table(path, encoding, separator, decimal=decimal) as table:
            return Arms.from_encoded(encode(all_columns(table, outcome=outcome), given))

    @staticmethod
    @checked
    def from_frame(
        frame: Annotated[Frame, UNCHECKED],
        names: str | None = None,
        features: Headings | None = None,
        ignore: Headings = (),
        categorical: Headings = (),
        outcome: str | None = None,
        missing: Headings = (),
        decimal: str | None = None,
    ) -> "Arms":
        """`Arms.read` for a pandas DataFrame. An index of text gives the names."""
        given = ArmColumns(names, features, ignore, categorical, outcome, missing)
        with open_table(frame, decimal=decimal) as table:
            return Arms.from_encoded(encode(all_columns(table, outcome=outcome), given))

    @staticmethod
    def from_encoded(table: Encoded) -> "Arms":
        arms = Arms(
            table.features,
            table.names,
            conditions=table.conditions,
            feature_names=table.feature_names,
            one_hot=table.one_hot,
        )
        arms.results = table.results
        return arms

    def __len__(self) -> int:
        return len(self.features)

    def __str__(self) -> str:
        features = f" with {self.dimension:,} features"
        return f"{len(self):,} arms" + features * (not self.unrelated)

    @functools.cached_property
    def unrelated(self) -> bool:
        """Whether each arm has just one feature, of its own, as when only names are given."""
        rows, size = self.features, len(self)
        one_each = self.dimension == size == np.count_nonzero(rows)
        return bool(one_each and (rows.sum(axis=0) == 1).all() and (rows.sum(axis=1) == 1).all())

    @functools.cached_property
    def radius(self) -> float:
        return math.sqrt(np.einsum("ij,ij->i", self.features, self.features).max())

    def extremes(self, vectors: Floats) -> tuple[float, float]:
        rows = max(1, _BLOCK_ENTRIES // len(self))
        blocks = (vectors[at : at + rows] @ self.features.T for at in range(0, len(vectors), rows))
        ranges = [(block.min(), block.max()) for block in blocks]
        return float(np.min(ranges)), float(np.max(ranges))

    @functools.cached_property
    def columns(self) -> Floats:
        """The features in the layout in which a pass over all arms is fastest."""
        return transposed(self.features)

    @functools.cached_property
    def augmented(self) -> "Arms":
        """The set {(a, 1)}, in the same order."""
        # The limits are on the user's features, so the constructor's checks do not apply.
        arms = Arms.__new__(Arms)
        arms.features = read_only(np.column_stack([self.features, np.ones(len(self))]))
        arms.dimension, arms.names = self.dimension + 1, self.names
        arms.conditions, arms.one_hot = self.conditions, self.one_hot
        arms.feature_names = None
        return arms

    @functools.cached_property
    def design(self) -> Design:
        """The G-optimal design with which policies explore."""
        return find_design(self.features, tolerance=1e-9, acceptable=1e-3)


class Body(FixedSet):
    """A convex set of points. An action is an array of `dimension` numbers."""

    is_round: ClassVar[bool]

    @checked
    def __init__(self, dimension: Dimension) -> None:
        self.dimension = dimension

    def __str__(self) -> str:
        return f"the {type(self).__name__.lower()} in {self.dimension:,} dimensions"

    @property
    def action_form(self) -> str:
        limit = "with a norm of at most 1" if self.is_round else "from -1 to 1"
        return f"an array of {self.dimension} numbers {limit}"

    def guard(self) -> PointGuard:
        return PointGuard(self.dimension, self.is_round)

    def name(self, action: Floats) -> list[float]:
        return [float(coordinate) for coordinate in action]

    @property
    def radius(self) -> float:
        return 1.0 if self.is_round else math.sqrt(self.dimension)

    def extremes(self, vectors: Floats) -> tuple[float, float]:
        reach = float(np.linalg.norm(vectors, 2 if self.is_round else 1, axis=1).max())
        return -reach, reach


class Ball(Body):
    """All points with a Euclidean norm of at most 1."""

    is_round = True


class Cube(Body):
    """All points whose coordinates lie from -1 to 1."""

    is_round = False


class ChangingArms(Space):
    """Arms that are new in each round. The context is their features, one row each.

    An action is a row's index. `arms` is the most that a round may offer.
    """

    family = "linear"

    @checked
    def __init__(self, dimension: Dimension, arms: ArmCount = MAX_ARMS) -> None:
        self.dimension, self.arms = dimension, arms

    def __str__(self) -> str:
        return f"changing arms with {self.dimension:,} features"

    @property
    def action_form(self) -> str:
        return "the index of a row of the context"

    def guard(self) -> RowGuard:
        return RowGuard(self.dimension, self.arms, np.array([self.arms]))

    def name(self, action: int) -> int:
        return int(action)

    def context(self, value: GivenContext | None) -> Floats:
        """A user's table of this round's arms, checked, in the form that `select` takes."""
        if value is None:
            raise InputError("a context is needed: this round's arms, one row of features each")
        features = as_finite(value, "context", 2)
        arms, dimension = features.shape
        require_length(dimension, self.dimension, "each row of context")
        if arms > self.arms:
            raise InputError(f"context has {arms:,} rows; the limit is {self.arms:,} arms")
        return features.copy()


def _require_fixed_set(value: object) -> FixedSet:
    if isinstance(value, ChangingArms):
        raise ValueError("should be a fixed set; Contextual is the environment for changing arms")
    if not isinstance(value, FixedSet):
        raise ValueError("should be Arms, Ball or Cube")
    return value


AnyFixedSet = Annotated[FixedSet, PlainValidator(_require_fixed_set)]
