"""Bayesian regressions, one for each arm, that borrow from each other.

An arm's coefficients are the sum of three parts: its own, one that all arms share, and one that is
linear in its features. Each part has a prior variance for each group of features, in units of the
noise's. MacKay's (1992) fixed point moves these towards their posterior mode.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers

OWN, SHARED, BY_FEATURES = range(3)
BANDS = np.array([4, 12, 36])  # the kernel's components are grouped by their rank
_USUAL_CONSTANT, _USUAL_COLUMNS, _USUAL_KERNEL = 0.1, 0.3, 0.5
_LOG_SD, _FAMILY_LOG_SD = 1.5, 2.0
_LARGEST_STEP, _LEAST = 2.0, 1e-7
# A good policy's results are all alike, so they understate both the noise and how much the arms'
# means vary. Hence no variance may be far above the noise's, nor an arm's own far below the usual.
_MOST, _LEAST_SHARE = 2.0, 0.1
# They also make every arm look good wherever one is, so only a strong shared effect is believed.
_SHARED_DISCOUNT = 0.05
_MOST_COMPONENTS = 64
_STEPS = 12


class Moments(NamedTuple):
    """Weighted sums over each arm's results."""

    grams: Floats  # (K, D, D)
    xty: Floats  # (K, D) of the features times the value
    squares: float  # of the values
    weight: float


class HierarchyFit(NamedTuple):
    """An arm's covariance is `noise * root @ root.T`, given the parts that are not its own."""

    roots: Floats  # (K, D, D)
    thetas: Floats  # (K, D)
    noise: float
    dof: float  # the effective number of parameters
    variances: Floats  # (3, groups) for the next fit


def usual_variances(columns: int) -> Floats:
    """The groups are the constant, each column of the context, and the kernel's bands."""
    usual = [_USUAL_CONSTANT, *[_USUAL_COLUMNS / max(columns, 1)] * columns]
    return np.tile([*usual, *[_USUAL_KERNEL] * (len(BANDS) + 1)], (3, 1))


def groups_of(sources: Integers, columns: int, components: int) -> Integers:
    bands = np.searchsorted(BANDS, np.arange(components), side="right")
    return np.concatenate([[0], 1 + sources, 1 + columns + bands]).astype(np.int64)


def arm_loadings(arms: int, features: Floats | None) -> Floats:
    """A constant, and the principal components of the arms' standardised features."""
    if features is None or not (varied := np.ptp(features, axis=0) > 0).any():
        return np.ones((arms, 1))
    centred = features[:, varied] - features[:, varied].mean(axis=0)
    left, sizes, _ = np.linalg.svd(centred / centred.std(axis=0), full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-8 * sizes[0])[:_MOST_COMPONENTS]
    return np.column_stack([np.ones(arms), left[:, kept] * sizes[kept] / np.sqrt(varied.sum())])


def inverse_roots(grams: Floats, precisions: Floats) -> Floats:
    from scipy.linalg import lapack

    roots = grams.copy()
    roots.reshape(len(roots), -1)[:, :: len(precisions) + 1] += precisions
    for root in roots:
        lapack.dpotrf(root.T, lower=1, overwrite_a=1)
        lapack.dtrtri(root.T, lower=1, overwrite_c=1)
    return roots


def solved(roots: Floats, vectors: Floats) -> Floats:
    """Each arm's covariance times its vector."""
    products: Floats = (roots @ (vectors[:, None] @ roots).transpose(0, 2, 1))[:, :, 0]
    return products


def _common_parts(
    roots: Floats, own: Floats, loadings: Floats, priors: Floats, alone: Floats, diagonal: Floats
) -> Floats:
    """Their posterior mean, with the arms' own parts integrated out, by conjugate gradients."""
    parts, residual = np.zeros_like(priors), loadings.T @ (alone / own)
    direction = residual / diagonal
    size = first = float((residual * direction).sum())
    for _ in range(_STEPS):
        if size <= 1e-4 * first:
            break
        pushed = loadings @ direction / own
        image = direction / priors + loadings.T @ (pushed - solved(roots, pushed) / own)
        step = size / (direction * image).sum()
        parts += step * direction
        residual -= step * image
        size, last = float((residual**2 / diagonal).sum()), size
        direction = residual / diagonal + size / last * direction
    return parts


def _moved(variances: Floats, squares: Floats, dofs: Floats) -> Floats:
    """One step for each part. The columns have a common level, as have the kernel's bands."""
    columns = variances.shape[1] - len(BANDS) - 2
    logs, centres = np.log(variances), np.log(usual_variances(columns))
    weights = dofs.clip(1e-12) / 2
    wanted = logs + np.log(squares.clip(1e-300) / (2 * weights * variances)).clip(
        -_LARGEST_STEP, _LARGEST_STEP
    )
    trust = 1 / (1 / weights + _LOG_SD**2)
    for family in (slice(1), slice(1, 1 + columns), slice(1 + columns, None)):
        pull = (trust * (wanted - centres))[:, family].sum(axis=1, keepdims=True)
        centres[:, family] += pull / (trust[:, family].sum(1, keepdims=True) + _FAMILY_LOG_SD**-2)
    moved: Floats = np.exp((weights * wanted + centres / _LOG_SD**2) / (weights + _LOG_SD**-2))
    moved[OWN] = moved[OWN].clip(_LEAST_SHARE * usual_variances(columns)[OWN])
    return moved.clip(_LEAST, _MOST)


def posterior(
    moments: Moments, loadings: Floats, groups: Integers, variances: Floats
) -> HierarchyFit:
    """For values with a mean of 0 and a variance of 1."""
    own = variances[OWN, groups]
    priors = variances[[SHARED] + [BY_FEATURES] * (loadings.shape[1] - 1)][:, groups]
    roots = inverse_roots(moments.grams, 1 / own)
    alone = solved(roots, moments.xty)
    # How far the results determine each coefficient, from 0 to 1.
    known = (1 - np.einsum("kij,kij->ki", roots, roots) / own).clip(0)
    information = loadings.T**2 @ known / own
    parts = _common_parts(roots, own, loadings, priors, alone, 1 / priors + information)
    common = loadings @ parts
    thetas = alone + solved(roots, common / own)

    parts_known = information / (1 / priors + information)
    total = known.sum(axis=0)
    overlap = (parts_known * (loadings.T**2 @ known**2) / (information * own).clip(1e-300)).sum(0)
    dofs = (total - overlap).clip(0.1 * total), parts_known[0], parts_known[1:].sum(axis=0)
    squares = (
        ((thetas - common) ** 2).sum(axis=0),
        _SHARED_DISCOUNT * parts[0] ** 2,
        (parts[1:] ** 2).sum(axis=0),
    )
    dof = float(np.sum(dofs))
    errors = moments.squares - (thetas * moments.xty + thetas * (thetas - common) / own).sum()
    # One more result with the values' own variance keeps a perfect fit from passing for no noise.
    noise = (max(errors, 0.0) + 1) / (max(moments.weight - dof, 0.0) + 1)

    def by_group(rows: tuple[Floats, ...]) -> Floats:
        return np.array([np.bincount(groups, row, variances.shape[1]) for row in rows])

    moved = _moved(variances, by_group(squares) / noise, by_group(dofs))
    return HierarchyFit(roots, thetas, noise, dof, moved)
