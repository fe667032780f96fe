"""The interface between the questions and the models. Within a model, higher is better."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from manyarms.analysis.clusters import Pairing
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup, Trial
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.failures import Reliability
from manyarms.data.results import Results
from manyarms.inference.intervals import Estimates
from manyarms.inference.sequential import Contrasts
from manyarms.spaces.box import Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Model(ABC):
    """Fitted to the results that still hold: those since the last change, within any half-life."""

    has_members: ClassVar[bool] = False
    """Whether the options are the space's own arms or items."""
    has_values: ClassVar[bool] = True
    """Whether a result is a value, and not a duel's winner."""
    heading: ClassVar[str] = "Mean feedback"
    """Of its estimates in a figure."""
    measure = "mean feedback"
    """What a verdict's interval is for."""

    def __init__(self, trials: Results, setup: Setup) -> None:
        self.trials, self.setup, self.space = trials, setup, setup.space

    @abstractmethod
    def notes(self) -> list[str]:
        """On what it met in the results."""

    def given(self, context: Any) -> Self:
        """The model in one context, as policies know it."""
        return self

    def over(self, trials: Results) -> Self:
        """The model in the contexts of these of its trials."""
        return type(self)(trials, self.setup)


def measure_in(is_one_context: bool) -> str:
    return f"mean feedback {'in this context' if is_one_context else 'over all contexts'}"


def result_counts(trials: Results, options: int) -> Integers:
    worked = trials.worked()
    return np.rint(np.bincount(worked.actions, worked.counts, options)).astype(np.int64)


class MemberModel(Model):
    """Of finitely many options. Each array has an entry for every one."""

    screening: Screening
    counts: Integers
    """Of their results."""
    reliability: Reliability
    compared: Integers = np.empty(0, np.int64)
    """The options that `contrasts` covers, in order."""
    links_options = True
    """Whether an option's results also tell of the others."""
    permutes = False
    """Whether the contrasts' variance is by permutation, and so is right for results of 0 and 1."""
    is_view = False
    """Whether it is for some contexts alone."""
    counted: Floats
    """The independent results on which each option's contrasts rest."""
    pairing: Pairing | None = None
    """If the options shared their inputs, this ranks and compares them."""

    def name(self, option: int) -> Any:
        return self.space.name(option)

    def label(self, option: int) -> str:
        return repr(self.name(option))

    @abstractmethod
    def merits(self) -> Floats:
        """By which to recommend."""

    def own_merits(self) -> Floats:
        """By the evidence that `contrasts` has, which a decision must follow."""
        return self.merits()

    @abstractmethod
    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        """The intervals hold together but for `alpha`, or at least that of the `chosen` does."""

    def overall(self) -> Floats | None:
        """The means over the whole study, if the results have moved over time."""
        return None

    def contrasts(self, place: int) -> Contrasts:
        """How far the option at this place in `compared` is ahead of each there."""
        raise NotImplementedError

    def can_prove(self, options: Integers) -> bool:
        """Whether the contrasts among these may decide."""
        return bool(np.isin(options, self.compared).all())

    def is_infeasible(self) -> Flags:
        """Where trials mostly fail, as far as similar ones tell."""
        return np.zeros(len(self.counts), bool)


class Best(NamedTuple):
    point: Floats  # in the unit cube
    action: Any  # as users know it
    is_untried: bool = False


class PointModel(Model):
    """Of a function on the unit cube."""

    tried: Floats
    """The point of each row that counts."""
    tried_counts: Floats | None = None
    """The results in each of those rows, if not one."""

    @staticmethod
    @abstractmethod
    def box_of(space: Any) -> Box | None:
        """The axes, or None if they are too many to model."""

    @property
    @abstractmethod
    def best(self) -> Best: ...

    def best_trial(self) -> Trial | None:
        return None

    @abstractmethod
    def estimate_at_best(self, alpha: float) -> Estimates:
        """The interval allows for the choice of the point."""

    @abstractmethod
    def estimates(self, points: Floats, alpha: float) -> Estimates:
        """Each interval holds but for `alpha`."""

    def near_best(self, alpha: float) -> Floats | None:
        """Points that may yet be the best, which span all such."""
        return None

    def means(self, points: Floats) -> Floats:
        """Quickly, and up to a monotone map."""
        return self.estimates(points, 0.5).means

    def holds(self, points: Floats) -> Flags:
        """Whether each is in the space."""
        return np.ones(len(points), bool)

    @abstractmethod
    def importances(self, slices: list[Floats]) -> Floats:
        """Each axis's share of the variation. A slice runs along one, through the best point."""

    @abstractmethod
    def figure(self, standings: "pd.DataFrame", scales: dict[str, str]) -> "Figure": ...
