"""The one search of a domain: a random sample, whose best points then climb.

    best = maximize(score, box.domain, rng, starts=tried).points[0]

Each climber is a (1 + lambda) evolution strategy that adapts its own step (Schwefel, 1981). It
needs no gradient, so whole numbers, categories and scores of minus infinity are no special case.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.spaces.domain import Domain

Score = Callable[[Floats], Floats]

# These set the effort of a search, and not what it looks for. The first is times the root of D.
_SAMPLED, _CLIMBERS, _OFFSPRING = 96, 4, 32
_WIDEST_STEP = 0.3


class Maxima(NamedTuple):
    """Where the climbers ended, the best first. Several may have found one peak."""

    points: Floats  # (K, D)
    scores: Floats  # (K,)


def sample(domain: Domain, rng: Generator) -> Floats:
    return domain.sample(rng, int(_SAMPLED * math.sqrt(len(domain.levels))))


def _moved(domain: Domain, rng: Generator, parents: Floats, steps: Floats) -> Floats:
    """Each parent after a normal step of its own size, in which an axis may be drawn afresh."""
    moves = steps[:, None] * rng.standard_normal(parents.shape)
    afresh = rng.random(parents.shape) * (parents.shape[1] + 1) < 0.5
    if domain.levels.any():
        # No category is nearer than another, and a whole number moves by one or not at all.
        to_next = np.sign(moves) / np.maximum(domain.levels, 1) * (domain.levels > 0)
        hops = rng.random(parents.shape) * (parents.shape[1] + 1) < 1
        moves = np.where(domain.unordered, 0.0, moves + hops * to_next)
    return domain.project(np.where(afresh, rng.random(parents.shape), parents + moves))


def near(domain: Domain, rng: Generator, parents: Floats, finest: float, count: int) -> Floats:
    """Points at all distances from `finest` up. The first of the `parents` have most of them."""
    chosen = parents[(len(parents) * rng.random(count) ** 3).astype(int)]
    return _moved(domain, rng, chosen, _WIDEST_STEP * (finest / _WIDEST_STEP) ** rng.random(count))


def maximize(
    score: Score,
    domain: Domain,
    rng: Generator,
    starts: Floats | None = None,
    *,
    generations: int = 12,
    everywhere: bool = True,
) -> Maxima:
    """The highest points of `score`, which maps (N, D) points to (N,), and may be minus infinity.

    The climbers set out from the best of `starts` and, with `everywhere`, of a sample of the whole
    domain. None ends lower than it began. `score` is called once, and again for each generation.
    """
    pools = [] if starts is None else [domain.project(starts)]
    if everywhere or not pools:
        pools.append(sample(domain, rng))
    pool = np.vstack(pools)
    scores = score(pool)
    best = np.argsort(-scores, kind="stable")[:_CLIMBERS]
    points, scores, climbers = pool[best], scores[best], np.arange(len(best))
    steps = np.full(len(best), _WIDEST_STEP / 4)
    for _ in range(0 if everywhere and domain.is_small() else generations):
        # Each child tries a step from an eighth to four times its parent's, and the best is kept.
        tried = steps[:, None] * 2.0 ** rng.uniform(-3, 2, (len(best), _OFFSPRING))
        children = _moved(domain, rng, points.repeat(_OFFSPRING, axis=0), tried.ravel())
        found = score(children).reshape(tried.shape)
        winners = found.argmax(axis=1)
        gained = found[climbers, winners] > scores
        points[gained] = children[(_OFFSPRING * climbers + winners)[gained]]
        scores = np.where(gained, found[climbers, winners], scores)
        steps = np.where(gained, tried[climbers, winners], steps / 4).clip(max=_WIDEST_STEP)
    order = np.argsort(-scores, kind="stable")
    return Maxima(points[order], scores[order])
