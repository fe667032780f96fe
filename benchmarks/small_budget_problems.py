"""The problems on which the defaults are measured at small budgets, and were tuned.

Everything is a regret: lower is better, and the best is 0.
An axis is ("real", low, high), ("log", low, high), ("int", low, high) or ("cat", choices).
"""

import csv
from pathlib import Path

import numpy as np

TABLE_FOLDER = Path(__file__).parent.parent.parent / "shared" / "data" / "tables"
UNIT = ("real", 0.0, 1.0)


def decode(axes, u):
    """A point of the unit cube, in the axes' own units."""

    def one(axis, v):
        if axis[0] == "cat":
            return axis[1][min(int(v * len(axis[1])), len(axis[1]) - 1)]
        kind, low, high = axis
        if kind == "int":
            return min(low + int(v * (high - low + 1)), high)
        return float(low * (high / low) ** v if kind == "log" else low + v * (high - low))

    return [one(axis, v) for axis, v in zip(axes, u, strict=False)]


def _hartmann(x, a, p, best):
    return best - np.array([1, 1.2, 3, 3.2]) @ np.exp(
        -(np.array(a) * (x - 1e-4 * np.array(p)) ** 2).sum(1)
    )


def branin2(rng):
    shift = rng.uniform(-0.1, 0.1, 2)

    def f(x):
        a, b = 15 * (np.array(x) + shift) + (-5, 0)
        return (
            (b - 5.1 / (4 * np.pi**2) * a * a + 5 / np.pi * a - 6) ** 2
            + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)
            + 10
            - 0.3978873
        )

    return [UNIT] * 2, f


def hartmann6(rng):
    shift = rng.uniform(-0.1, 0.1, 6)
    a = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    p = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return [UNIT] * 6, lambda x: _hartmann(np.array(x) + shift, a, p, 3.322369)


def ackley5(rng):
    """Each axis is 15 wide, as in the usual [-5, 10]."""
    best = rng.uniform(0.2, 0.8, 5)

    def f(x):
        z = 15 * (np.array(x) - best)
        return (
            20
            + np.e
            - 20 * np.exp(-0.2 * np.sqrt((z * z).mean()))
            - np.exp(np.cos(2 * np.pi * z).mean())
        )

    return [UNIT] * 5, f


def mixed5(rng):
    """As in a network, the best rate depends on the optimiser, and the dropout on the depth."""
    kinds = ["a", "b", "c", "d"]
    cost, rate = (
        dict(zip(kinds, rng.permutation([0, 0.15, 0.3, 0.6]), strict=False)),
        dict(zip(kinds, rng.uniform(-4, -1.5, 4), strict=False)),
    )
    depth, decay = rng.integers(3, 11), rng.uniform(-5, -2)

    def f(x):
        off = np.log10(x[0]) - rate[x[4]]
        return (
            cost[x[4]]
            + np.log1p((2 if off > 0 else 1) * off**2) * 0.5
            + 0.03 * (np.log10(x[1]) - decay) ** 2
            + 0.3 * np.log(x[2] / depth) ** 2
            + 1.5 * (x[3] - 0.1 - 0.04 * x[2]) ** 2
        )

    return [
        ("log", 1e-5, 1.0),
        ("log", 1e-6, 0.1),
        ("int", 1, 12),
        ("real", 0.0, 0.8),
        ("cat", kinds),
    ], f


def sparse12(rng):
    """Hartmann 3-D on three of twelve axes."""
    used, shift = rng.permutation(12)[:3], rng.uniform(-0.1, 0.1, 3)
    a = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    p = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return [UNIT] * 12, lambda x: _hartmann(np.array(x)[used] + shift, a, p, 3.862783)


BOXES = {f.__name__: f for f in (branin2, hartmann6, ackley5, mixed5, sparse12)}
TABLES = {
    "direct_arylation": 1,
    "suzuki": 1,
    "crossed_barrel": 1,
    "agnp": -1,
    "lda": -1,
}  # 1 to maximise


class Function:
    """The seed draws the shift. `regret` is in standard deviations of the function over its box."""

    def __init__(self, make, seed, noise=0.0):
        rng = np.random.default_rng([seed, 1])
        self.axes, self._f = make(rng)
        self.sd = np.std([self._f(decode(self.axes, u)) for u in rng.random((500, len(self.axes)))])
        self.noise, self._rng = noise, np.random.default_rng([seed, 2])

    def regret(self, x):
        return float(self._f(x) / self.sd)

    def measure(self, x):
        return float(self.sd * (self.regret(x) + self.noise * self._rng.standard_normal()))


class Table:
    """Measured rows, shuffled by the seed. A column of few numbers becomes ranks."""

    def __init__(self, name, seed):
        _, *body = csv.reader((TABLE_FOLDER / f"{name}.csv").read_text().splitlines())
        *columns, goal = zip(
            *(body[i] for i in np.random.default_rng([seed, 3]).permutation(len(body))),
            strict=False,
        )
        self.loss = -TABLES[name] * np.array(goal, float)
        self.regrets, self.axes, codes = self.loss - self.loss.min(), [], []
        for column in columns:
            words = column[0][0].isalpha()
            values = np.array(column, str if words else float)
            levels, ranks = np.unique(values, return_inverse=True)
            self.axes.append(
                ("cat", levels.tolist())
                if words
                else ("int", 0, len(levels) - 1)
                if len(levels) <= 25
                else ("real", float(levels[0]), float(levels[-1]))
            )
            codes.append((ranks if self.axes[-1][0] == "int" else values).tolist())
        self.rows = list(zip(*codes, strict=False))
        self._index = {row: i for i, row in enumerate(self.rows)}
        self.features = np.array([self.encode(row) for row in self.rows])

    def encode(self, x):
        """One-hot words, and numbers scaled to [0, 1]."""
        return [
            v
            for a, e in zip(self.axes, x, strict=False)
            for v in (
                [float(e == c) for c in a[1]] if a[0] == "cat" else [(e - a[1]) / (a[2] - a[1])]
            )
        ]

    def row_at(self, x, tried):
        """For tools that need a box: the row if it exists, or else the nearest untried one."""
        if tuple(x) in self._index:
            return self._index[tuple(x)]
        distances = ((self.features - self.encode(x)) ** 2).sum(1)
        distances[tried] = np.inf
        return int(distances.argmin())
