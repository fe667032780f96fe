"""The High Confidence Tree."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.cells import ROOT, CellTree, Split, higher_child, whole_cube
from manyarms.core.arrays import Flags, Floats, Integers, doubled, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Fraction, NonNegative, Positive, settings
from manyarms.spaces.box import Box

# As a share of the squared span of the rewards.
_LEAST_VARIANCE = 1e-3


@compiled
class HCTState(NamedTuple):
    span: float  # of rewards whose noise is that of rewards in [0, 1]
    c: float
    risk: float  # c1 delta
    variance_aware: bool
    variations: Floats  # (greatest depth + 1,) nu rho^h
    tree: CellTree
    counts: Floats  # (capacity,) plays of the cell's own centre
    means: Floats  # (capacity,)
    scatters: Floats  # (capacity,) sums of squared deviations
    uppers: Floats  # (capacity,) the paper's U
    bounds: Floats  # (capacity,) the paper's B
    resolved: Flags  # (capacity,) whether its plays have reached the paper's tau
    results: Integers  # (1,)
    level: Floats  # (1,) c^2 ln(1 / delta(t+))
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, int]:
        if self.tree.seed(rng):
            # `start` cut the root before the run had its random numbers.
            self.tree.clear()
            self.tree.split(ROOT)
        cell = ROOT
        while self.tree.children[cell] and (cell == ROOT or self.resolved[cell]):
            cell = higher_child(rng, self.bounds, self.tree.children[cell])
        self.tree.centre(cell, self.point)
        return self.point, cell

    def update(self, point: Floats, reward: float, cell: int) -> None:
        tree = self.tree
        self.counts[cell] += 1.0
        surprise = reward - self.means[cell]
        self.means[cell] += surprise / self.counts[cell]
        self.scatters[cell] += surprise * (reward - self.means[cell])
        self.assess(cell)
        if self.resolved[cell] and not tree.children[cell] and tree.can_split(cell):
            left = tree.split(cell)
            self.uppers[left] = self.uppers[left + 1] = math.inf
            self.bounds[left] = self.bounds[left + 1] = math.inf
        while cell != ROOT:
            self.rebound(cell)
            cell = tree.parents[cell]
        results = self.results[0] = self.results[0] + 1
        if results & (results - 1) == 0:
            self.refresh(2 * results)

    def recommend(self) -> Floats:
        surest, highest = ROOT, -math.inf
        for cell in range(self.tree.size[0]):
            if self.counts[cell] and self.means[cell] - self.width(cell) > highest:
                surest, highest = cell, self.means[cell] - self.width(cell)
        return self.tree.new_centre(surest)

    def needs_service(self) -> bool:
        return self.tree.lacks_room(1)

    def service(self) -> "HCTState":
        columns = "counts", "means", "scatters", "uppers", "bounds", "resolved"
        grown = {name: doubled(getattr(self, name)) for name in columns}
        return self._replace(tree=self.tree.grown(), **grown)

    def width(self, cell: int) -> float:
        share = self.level[0] / self.counts[cell]
        if not self.variance_aware:
            return self.span * math.sqrt(share)
        least = _LEAST_VARIANCE * self.span * self.span
        variance = max(self.scatters[cell] / self.counts[cell], least)
        return math.sqrt(2.0 * variance * share) + float(3.0 * self.span * share)

    def assess(self, cell: int) -> None:
        width, variation = self.width(cell), self.variations[self.tree.depths[cell]]
        self.uppers[cell] = self.means[cell] + variation + width
        self.resolved[cell] = width <= variation

    def rebound(self, cell: int) -> None:
        left, bound = self.tree.children[cell], self.uppers[cell]
        self.bounds[cell] = (
            min(bound, max(self.bounds[left], self.bounds[left + 1])) if left else bound
        )

    def refresh(self, next_power: int) -> None:
        self.level[0] = self.c * self.c * max(math.log(next_power / self.risk), 0.0)
        # Children have higher numbers than their parents.
        for cell in range(self.tree.size[0] - 1, ROOT, -1):
            if self.counts[cell]:
                self.assess(cell)
            self.rebound(cell)


@settings
class HCT(Policy):
    """Grow a tree of cells, playing each one's centre until it is known as well as the cell is.

    A cell at depth h whose centre has N plays of mean m has `U = m + nu rho^h + w`, with the width
    `w = 2 noise_sd c sqrt(l / N)`, and B as in HOO. Here `l = ln(t+ / (c1 delta))`, t+ is the round
    rounded up to a power of 2, and `c1 = (rho / (3 nu))^(1/8)`. Play descends by B through cells
    with `w <= nu rho^h`, and a leaf that reaches this is cut in two. It recommends the centre with
    the highest `m - w`.

    With `variance_aware=True` it is VHCT: `w = c sqrt(2 V l / N) + 6 noise_sd c^2 l / N`, for the
    centre's sample variance V. `c` is theory's `2 / sqrt(1 - rho)` by default; a much smaller one
    has lower regret and no guarantee. `nu`, `rho`, `noise_sd` and `split` are as in HOO.

    Paper: Azar, Lazaric and Brunskill (2014), "Online Stochastic Optimization under Correlated
    Bandit Feedback": HCT-iid. VHCT: Li, Wang, Cheng and Song (2023), "Optimum-statistical
    Collaboration Towards General and Efficient Black-box Optimization".
    Assumes: near its optimum, f varies by at most `nu rho^h` within a cell of depth h.
    Guarantee: with chance 1 - delta, regret O(n^((z+1)/(z+2)) (ln(n / delta))^(1/(z+2))), z being
    the near-optimality dimension.
    Cost: O(D + depth) a round, amortised, which is O(D log n) for the default `rho`.
    Departures: the paper's rewards lie in [0, 1], which is `noise_sd = 1/2`, and c1 takes `nu` in
    those units. Every U is brought up to date as soon as t+ changes.
    """

    spaces = (Box,)

    nu: Positive | None = None
    rho: Fraction | None = None
    noise_sd: NonNegative | None = None
    c: Positive | None = None
    delta: Fraction = 0.05
    variance_aware: bool = False
    split: Split = "cyclic"

    def defaults(self, task: Task) -> dict[str, Any]:
        rho = self.rho or 2 ** (-1 / task.space.dimension)
        return {"nu": 1.0, "rho": rho, "c": 2 / math.sqrt(1 - rho)}

    def start(self, task: Task) -> HCTState:
        nu, rho = known(self.nu, "nu"), known(self.rho, "rho")
        span = 2.0 * known(self.noise_sd, "noise_sd")
        tree = whole_cube(task.space.dimension, 2, self.split)
        tree.split(ROOT)
        state = HCTState(
            span=span,
            c=known(self.c, "c"),
            risk=(rho * (span or nu) / (3 * nu)) ** (1 / 8) * self.delta,
            variance_aware=self.variance_aware,
            variations=read_only(nu * rho ** np.arange(len(tree.widths))),
            tree=tree,
            counts=tree.zeros(),
            means=tree.zeros(),
            scatters=tree.zeros(),
            uppers=tree.zeros() + math.inf,
            bounds=tree.zeros(),
            resolved=tree.zeros(bool),
            results=np.zeros(1, np.int64),
            level=np.zeros(1),
            point=np.zeros(task.space.dimension),
        )
        state.refresh(1)
        return state
