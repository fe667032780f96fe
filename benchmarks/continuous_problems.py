"""The problems on which continuous-armed policies' regret is measured."""

import math

import numba
import numpy as np

import manyarms as ma
from manyarms import continuous
from manyarms.continuous import Box, Objective

NOISES = (0.1, 0.5)
# Mean regret at 10,000 rounds, for each noise: the lowest of PyXAB's StroquOOL and VHCT, CMA-ES
# and nevergrad's TBPSA, measured once on boxes shifted as below.
BEST_PEER = {
    "Garland": (402, 1522),
    "DoubleSine": (345, 612),
    "Himmelblau": (127, 362),
    "Ackley": (192, 687),
    "Rastrigin": (454, 985),
}


def shifted(name, sd, seed):
    """A test function whose box has moved by up to a fifth of its width."""
    rng, noise = np.random.default_rng(seed), ma.Gaussian(sd)
    if name == "Garland":
        garland, (left, right) = continuous.Garland(), rng.uniform(0, 0.2, 2)
        return Objective(garland.f, Box({"x": (left, 1 - right)}), garland.best, noise)
    make = getattr(continuous, name)
    shift = rng.uniform(-0.2, 0.2, make.dimension if name != "Rastrigin" else 2)
    return make(noise, shift / 3 if name == "Himmelblau" else shift)


@numba.njit
def _branin(x):
    bowl = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return (bowl**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10) / 300


def _hartmann(widths, centres):
    widths, centres, heights = np.array(widths), np.array(centres) / 1e4, np.array([1, 1.2, 3, 3.2])
    return numba.njit(
        lambda x: (heights * np.exp(-(widths * (x - centres) ** 2).sum(axis=1))).sum() / 3.5
    )


@numba.njit
def _styblinski_tang(x):
    return (x**4 - 16 * x**2 + 5 * x).mean() / 200


_HARTMANN_3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
_HARTMANN_6 = _hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def further_functions(sd):
    """Further functions, with values that span about 1."""

    def objective(f, sides, best, goal):
        box = Box({f"x{axis}": side for axis, side in enumerate(sides)})
        return Objective(f, box, best, ma.Gaussian(sd), goal)

    return {
        "DifficultFunction, 1": continuous.DifficultFunction(ma.Gaussian(sd), shift=0.13),
        "Branin, 2": objective(_branin, [(-5, 10), (0, 15)], 0.397887 / 300, "minimize"),
        "Hartmann, 3": objective(_HARTMANN_3, [(0, 1)] * 3, 3.86278 / 3.5, "maximize"),
        "Styblinski-Tang, 4": objective(_styblinski_tang, [(-5, 5)] * 4, -0.391662, "minimize"),
        "Hartmann, 6": objective(_HARTMANN_6, [(0, 1)] * 6, 3.32237 / 3.5, "maximize"),
    }


@numba.njit
def _peak(x):
    return 1 - abs(x[0] - 0.3)


SHARP_PEAK = Objective(_peak, Box({"x": (0, 1)}), best=1)


@numba.njit
def _spike(x):
    return max(0.7 - 0.7 * abs(x[0] - 0.25), 1 - 40 * abs(x[0] - 0.81), 0.0)


def spike_beside_a_hill(sd):
    return Objective(_spike, Box({"x": (0, 1)}), 1, ma.Gaussian(sd))


def hidden_bump(horizon, seed):
    """The lower bound's kind of function: flat, but for one bump too small to find in time."""
    rng, height = np.random.default_rng(seed), horizon ** (-1 / 3)
    centre = rng.uniform(height, 1 - height)
    # Shifting and stretching the box moves the bump without compiling another function.
    box = Box({"x": (-centre / height, (1 - centre) / height)})
    return Objective(_bump, box, 1.0, ma.Gaussian(0.5 / height)), height


@numba.njit
def _bump(x):
    return max(1 - abs(x[0]), 0.0)
