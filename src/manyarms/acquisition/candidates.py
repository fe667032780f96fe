"""The points among which AdaptiveGP looks for its next shortlist."""

import math

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.models.gp.regression import Surface
from manyarms.spaces.box import snapped

# On a line: points near the leaders, as many near other points of interest, and uniform points.
_LEADERS, _NEAR, _FAR = 8, 48, 64
_WIDEST_STEP = 0.3
_PIVOTS, _MOST_COORDINATES = 64, 8


def box_pool(
    surface: Surface, levels: Floats, earlier: Floats, results: int, rng: Generator
) -> Floats:
    """The best sites, uniform points, and points at all distances from whatever is of interest.

    That is the best sites, the surprising ones and the `earlier` shortlist.
    """
    sites, dimension = surface.sites, len(levels)
    near, far = (int(count * math.sqrt(dimension)) for count in (_NEAR, _FAR))
    leaders = sites.points[np.argsort(-surface.site_means, kind="stable")[:_LEADERS]]
    odd = np.argsort(-surface.surprises, kind="stable")[:4]
    others = np.concatenate([sites.points[odd[surface.surprises[odd] > 0].repeat(4)], earlier])
    ranks = (len(leaders) * rng.random(near) ** 3).astype(int)
    parents = np.concatenate([leaders[ranks], others[np.arange(near) % len(others)]])

    finest = min(1 / results, math.sqrt(surface.noise))
    radii = _WIDEST_STEP * (finest / _WIDEST_STEP) ** rng.random((len(parents), 1)) ** 2.3
    moved = parents + radii * rng.standard_normal(parents.shape)
    # Only the leaders' offspring may pile up on the boundary; the rest bounce off it.
    moved[near:] = 1 - np.abs(1 - np.abs(moved[near:]))
    if levels.any():
        # A small step never leaves an integer, and no category is nearer than another.
        draws = rng.random(moved.shape)
        next_door = moved + np.sign(draws - 0.5) / np.maximum(levels, 1)
        jumps = (levels > 0) & (rng.random(moved.shape) * (dimension + 1) < 1)
        moved = np.where(sites.unordered, parents, moved)
        moved = np.where(jumps, np.where(sites.unordered, draws, next_door), moved)
    points = np.concatenate([leaders, moved, rng.random((far, dimension))]).clip(0, 1)
    if levels.any():
        middles = snapped(points, np.maximum(levels, 1))
        points = np.unique(np.where(levels > 0, middles, points), axis=0)
    return points


def arm_coordinates(distances: Floats) -> Floats:
    """Places for the arms that keep their distances roughly, by pivot scaling. Then their index."""
    pivots = np.unique(np.linspace(0, len(distances) - 1, _PIVOTS).astype(int))
    squares = (distances[:, pivots] / (distances.max() or 1.0)) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    directions, sizes, _ = np.linalg.svd(squares, full_matrices=False)
    kept = min(np.count_nonzero(sizes > 1e-3 * sizes[0]), _MOST_COORDINATES)
    places = directions[:, :kept] * np.sqrt(sizes[:kept])
    if kept:
        places /= np.ptp(places, axis=0).max()
    return np.ascontiguousarray(np.column_stack([places, np.arange(len(distances))]))
