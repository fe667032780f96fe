"""The fitted scale with its uncertainty, which allows for votes that share a cluster."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.models.bradley_terry import (
    FLAT_SD,
    Controls,
    Pairings,
    Strengths,
    fit_scale,
    fit_strengths,
)
from manyarms.ranking.diagnostics import components
from manyarms.ranking.sandwich import ClusterSums, Residuals, cluster_sums, robust_covariance
from manyarms.ranking.votes.reading import Votes


@dataclasses.dataclass(frozen=True)
class Estimates:
    """Of the strengths, then of the controls' effects, then of any seat bias."""

    values: Floats
    covariance: Floats
    plain: Floats  # the covariance, were the votes independent
    freedom: Floats  # Student's degrees of freedom for each value

    def half_widths(self, confidence: float) -> Floats:
        factors = error_factors((1 - confidence) / 2, self.freedom)
        return margins(factors, self.covariance.diagonal(), self.plain.diagonal())

    def each(self, change: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The two covariances, changed. Without clusters they are one."""
        changed = change(self.covariance)
        return changed, changed if self.plain is self.covariance else change(self.plain)

    def part(self, places: Integers | slice) -> Self:
        block = (places, places) if isinstance(places, slice) else np.ix_(places, places)
        return type(self)(self.values[places], *self.each(lambda c: c[block]), self.freedom[places])

    def against(self, anchor: int) -> Self:
        """Of strengths alone: their gaps to one of them."""
        both = self.each(lambda c: c - c[anchor] - (c[:, [anchor]] - c[anchor, anchor]))
        freedom = np.minimum(self.freedom, self.freedom[anchor])
        return type(self)(self.values - self.values[anchor], *both, freedom)


def error_factors(tail: float, freedom: Floats) -> tuple[Floats, float]:
    """The standard errors that are passed with the chance `tail`: Student's, and the normal's."""
    from scipy.special import ndtri, stdtrit

    return -np.asarray(stdtrit(np.minimum(freedom, 1e12), tail), float), -ndtri(tail)


def margins(factors: tuple[Floats, float], variances: Floats, plain: Floats) -> Floats:
    """A margin of error is never less than for independent votes."""
    squares = np.maximum(factors[0] ** 2 * variances, factors[1] ** 2 * plain)
    errors: Floats = np.sqrt(squares.clip(0))
    return errors


class VoteSample(NamedTuple):
    """Votes with all that bears on their fit."""

    votes: Votes
    pairs: Pairings
    pairing: Integers  # of each vote
    clusters: Sequence[Integers]  # for each kind, each vote's

    def sums(self, fit: Strengths) -> list[ClusterSums]:
        if not self.clusters:
            return []
        votes, controls = self.votes, self.pairs.controls
        chances = fit.moments.chances if controls else fit.moments.chances[self.pairing]
        differences = controls.differences if controls else np.zeros((0, len(chances)))
        columns: Any = votes.first, votes.second, votes.counts, votes.scores, chances, differences
        # One layout for every caller, so that it is compiled once.
        residuals = Residuals(*(np.require(each, requirements=["C", "W"]) for each in columns))
        return cluster_sums(self.clusters, residuals, self.pairs.items, fit.size)

    def among(self, inside: Flags) -> "VoteSample":
        """Only the votes between these items."""
        votes, index, controls = self.votes, np.cumsum(inside) - 1, self.pairs.controls
        kept = inside[votes.first] & inside[votes.second]
        names = tuple(np.array(votes.names, object)[inside])
        seats = index[votes.first[kept]], index[votes.second[kept]]
        fewer = Votes(names, *seats, votes.scores[kept], votes.counts[kept], votes.seated)
        differences = controls.differences[:, kept] if controls else None
        return sample_of(fewer, [codes[kept] for codes in self.clusters], differences)

    def controlled(self, differences: Floats) -> "VoteSample":
        controls = Controls(self.pairing, self.votes.counts, self.votes.scores, differences)
        return self._replace(pairs=self.pairs._replace(controls=controls))

    def fit(self, prior_sd: float | None = None) -> "FittedSample":
        scores = self.votes.scores
        each_seat_won = self.votes.seated and bool((scores < 0.5).any() and (scores > 0.5).any())
        return FittedSample(self, *fit_scale(self.pairs, each_seat_won, prior_sd))


@dataclasses.dataclass(frozen=True)
class FittedSample:
    """Votes with their scale. What is dear is worked out once, when it is first needed."""

    sample: VoteSample
    scale: Strengths
    seated: Strengths | None
    """The fit that measures the seat's bias, where the votes can tell it."""

    @cached_property
    def sums(self) -> list[ClusterSums]:
        return self.sample.sums(self.seated or self.scale)

    @cached_property
    def estimates(self) -> Estimates:
        return estimates_of(self.sample.pairs, self.scale, self.sums)

    def among(self, played: Flags) -> "FittedSample":
        """Without the items that have no games, which needs no new fit."""
        if played.all():
            return self
        sample = self.sample.among(played)
        scale = self.scale.among(played, sample.pairs)
        if self.seated is self.scale:
            return FittedSample(sample, scale, scale)
        return FittedSample(sample, scale, self.seated and self.seated.among(played, sample.pairs))


def sample_of(
    votes: Votes, clusters: Sequence[Integers] = (), differences: Floats | None = None
) -> VoteSample:
    import pandas as pd

    items = len(votes.names)
    pairing, places = pd.factorize(votes.first * items + votes.second, size_hint=items)
    points = votes.counts * votes.scores
    parts = (votes.counts, points, points * (1 - votes.scores))
    games, points, softness = (np.bincount(pairing, each).astype(float) for each in parts)
    pairs = Pairings(items, places // items, places % items, games, points, softness)
    sample = VoteSample(votes, pairs, pairing, clusters)
    return sample if differences is None else sample.controlled(differences)


def estimates_of(pairs: Pairings, fit: Strengths, sums: Sequence[ClusterSums]) -> Estimates:
    covariance, freedom = robust_covariance(pairs, fit, sums)
    values = np.array([*fit.mean, *fit.effects, fit.seat])[: len(freedom)]
    return Estimates(values, covariance, fit.covariance, freedom)


def without_prior(sample: VoteSample, rest: Estimates) -> Estimates:
    """Maximum likelihood for the largest set of items that has one. The others keep `rest`."""
    items, inside = sample.pairs.items, components(sample.pairs, strong=True) == 0
    if inside.sum() < 2:
        return rest
    core = sample if inside.all() else sample.among(inside)
    fit = fit_strengths(core.pairs, seat=False, prior_sd=FLAT_SD)
    exact = estimates_of(core.pairs, fit, core.sums(fit))
    places = np.append(np.flatnonzero(inside), items + np.arange(sample.pairs.traits))
    values, freedom = rest.values.copy(), rest.freedom.copy()
    values[:items] -= values[:items][inside].mean()
    values[places], freedom[places] = exact.values, exact.freedom
    covariance, plain = rest.covariance.copy(), rest.plain.copy()
    for whole, block in ((covariance, exact.covariance), (plain, exact.plain)):
        whole[places], whole[:, places] = 0.0, 0.0
        whole[np.ix_(places, places)] = block
    return Estimates(values, covariance, plain, freedom)
