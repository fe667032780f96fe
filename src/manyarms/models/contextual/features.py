"""A context's features: a constant, the inputs, and Nystrom features of a learned kernel."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.models.algebra import combine_rows, dot
from manyarms.models.contextual.inputs import Inputs

_MOST_DIRECTIONS = 32
_ANCHORS_PER_FEATURE = 2
_LEAST_EIGENVALUE = 1e-7
_WIDTH = 3.0
_POWER = 0.25
_FLOOR = 0.05


@compiled
class Features(NamedTuple):
    """The kernel is rational quadratic, `1 / (1 + |u - v|^2)`, for `u = inputs @ projection`."""

    inputs: Inputs
    projection: Floats  # (d, p)
    anchors: Floats  # (p + 1, M) a column is -2 v, and then 1 + |v|^2
    whitener: Floats  # (M, E) to the kernel's principal components
    scratch: Floats  # (p + 1 + M,)

    def fill(self, context: Floats, out: Floats, is_rare: Flags) -> None:
        size, directions = self.projection.shape
        inputs, point = out[1 : 1 + size], self.scratch[: directions + 1]
        similarities = self.scratch[directions + 1 :]
        self.inputs.fill(context, inputs, is_rare)
        combine_rows(self.projection, inputs, point)
        out[0] = point[directions] = 1.0
        squared_norm = dot(point[:directions], point)
        combine_rows(self.anchors, point, similarities)
        for anchor in range(len(similarities)):
            similarities[anchor] = 1.0 / (similarities[anchor] + squared_norm)
        combine_rows(self.whitener, similarities, out[1 + size :])

    def _similarities(self, points: Floats) -> Floats:
        distances: Floats = points @ self.anchors[:-1]
        distances += self.anchors[-1]
        distances += np.einsum("ij,ij->i", points, points)[:, None]
        return np.reciprocal(distances, out=distances)

    def of(self, contexts: Floats) -> Floats:
        """`fill` for many contexts."""
        inputs = self.inputs.of(contexts)
        curved = self._similarities(inputs @ self.projection) @ self.whitener
        return np.hstack([np.ones((len(inputs), 1)), inputs, curved])

    @property
    def size(self) -> int:
        return int(1 + len(self.projection) + self.whitener.shape[1])

    def relevance(self, contexts: Floats, thetas: Floats) -> Floats:
        """The mean outer product of the gradients of the arms' means in the inputs."""
        size, directions = self.projection.shape
        points = self.inputs.of(contexts) @ self.projection
        slopes, weights = self._similarities(points) ** 2, thetas[:, 1 + size :] @ self.whitener.T
        moves = weights.T[:, :, None] * self.anchors[:-1].T[:, None]
        towards = slopes @ moves.reshape(len(moves), len(thetas) * directions)
        curved = -towards.reshape(len(points), len(thetas), directions)
        curved -= 2 * (slopes @ weights.T)[:, :, None] * points[:, None]
        usual = curved.mean(axis=0)
        means = thetas[:, 1 : 1 + size] + usual @ self.projection.T
        varying = (curved - usual).reshape(len(points) * len(thetas), directions)
        within = self.projection @ (varying.T @ varying / len(points)) @ self.projection.T
        products: Floats = means.T @ means + within
        return products


def _projection(inputs: Floats, relevance: Floats) -> Floats:
    """Stretches the directions that matter (Radhakrishnan et al., 2024), and keeps the widest."""
    values, vectors = np.linalg.eigh(relevance)
    values = values.clip(0) / (values.mean() or 1.0)
    stretch = vectors * (values + _FLOOR) ** (_POWER / 2)
    if len(stretch) > _MOST_DIRECTIONS:
        points = (inputs - inputs.mean(axis=0)) @ stretch
        stretch = stretch @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_DIRECTIONS:]
    return np.ascontiguousarray(stretch)


def linear_features(inputs: Inputs) -> Features:
    size = len(inputs.sources)
    return Features(inputs, np.zeros((size, 0)), np.zeros((1, 0)), np.zeros((0, 0)), np.zeros(1))


def fit_features(
    inputs: Inputs, contexts: Floats, odds: Floats, relevance: Floats, most: int, rng: Generator
) -> Features:
    """With at most `most` kernel features, whose anchors are contexts drawn by their `odds`."""
    if not most or not len(relevance):
        return linear_features(inputs)
    drawn = np.argsort(rng.standard_exponential(len(odds)) / odds)[: _ANCHORS_PER_FEATURE * most]
    rows = inputs.of(contexts[drawn])
    rows = rows[np.unique(rows @ rng.random(rows.shape[1]), return_index=True)[1]]
    if len(rows) < 3:
        return linear_features(inputs)
    projection = _projection(rows, relevance)
    points = rows @ projection
    norms = np.einsum("ij,ij->i", points, points)
    distances = (norms + norms[:, None] - 2 * points @ points.T).clip(0)
    # Between the typical distance and that to a neighbour, which few dimensions make far smaller.
    typical, nearest = distances.mean(), np.partition(distances, 1)[:, 1].mean()
    width = _WIDTH * np.sqrt(typical * max(nearest, 1e-3 * typical)) or 1.0
    values, vectors = np.linalg.eigh(1 / (1 + distances / width))
    kept = np.flatnonzero(values > _LEAST_EIGENVALUE * values[-1])[::-1][:most]
    anchors = np.vstack([-2 * points.T / np.sqrt(width), 1 + norms / width])
    return Features(
        inputs,
        projection / np.sqrt(width),
        np.ascontiguousarray(anchors),
        np.ascontiguousarray(vectors[:, kept] / np.sqrt(values[kept])),
        np.zeros(sum(anchors.shape)),
    )
