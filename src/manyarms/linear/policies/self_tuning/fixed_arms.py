"""`SelfTuning` on fixed arms: a leader, a challenger, and the arm that best tells them apart."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers, read_only, transposed
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.linear.spaces import Arms
from manyarms.models.algebra import combine_rows, first_largest
from manyarms.models.bayesian_linear import fit_arms, next_refit
from manyarms.models.ridge import ArmEstimates, arm_estimates

_FIRST_LOOK, _LOOK_GROWTH = 10, 3
_LOOK_AHEAD, _DAMPING = 10_000, 16.0
_TILT = 1e-6


@kernel
def _worth(variance: float, reach: float) -> float:
    """The square of the bonus that a part of an arm's variance earns."""
    return 2.0 * variance * math.log(1.0 + reach * variance / (1.0 + variance))


@kernel
def _worth_at_most(variance: float, reach: float) -> float:
    """This rules out nearly all arms in a vectorised loop, which cannot call `math.log`."""
    # ln x is at most n (x^(1/n) - 1).
    root = math.sqrt(math.sqrt(math.sqrt(1.0 + reach * variance / (1.0 + variance))))
    return 2.0 * variance * (8.0 * (root - 1.0) + 1e-9)


@compiled
class ChallengeState(NamedTuple):
    """Rewards are measured from the first, and variances are in units of the noise's."""

    optimism: float
    noise_sd: float  # 0 while all rewards are equal
    misfit: float
    refit_at: int  # results
    estimates: ArmEstimates  # of the linear part
    results: Integers  # (1,)
    tried: Integers  # (1,) arms with a result
    look_at: Integers  # (1,) results
    origin: Floats  # (1,)
    within: Floats  # (1,) the sum of squares about the arms' averages
    counts: Floats  # (K,)
    averages: Floats  # (K,)
    trust: Floats  # (K,) the linear part's share in an arm's mean; its own average has the rest
    tilts: Floats  # (K,) break ties, which rounding would break differently in other units
    awaited: Flags  # (K,) asked for since its last result
    available: Flags  # (K,)
    means: Floats  # (K,) scratch
    scores: Floats  # (K,) scratch
    contrast: Floats  # (d + 1,) scratch
    stale: Flags  # (1,) whether the first unequal reward has come since the last fit

    def select(self, rng: Generator, context: None) -> tuple[int, None]:
        if self.tilts[0] == 0.0:
            for arm in range(len(self.tilts)):
                self.tilts[arm] = _TILT * (1.0 - rng.random())
        scale = self.noise_sd if self.noise_sd > 0.0 else 1.0
        if self.results[0] >= self.look_at[0]:
            self.look_at[0] *= _LOOK_GROWTH
            arm = self._least_tried()
        else:
            arm = self._leader(scale)
            challenger, bonus = self._challenger(arm)
            if challenger != arm:
                arm = self._referee(arm, challenger, bonus)
        if self.awaited[arm]:
            arm = self._drawn(rng, scale)
        self.awaited[arm] = True
        return arm, None

    def update(self, arm: int, reward: float, note: None) -> None:
        if self.results[0] == 0:
            self.origin[0] = reward
        reward -= self.origin[0]
        self.results[0] += 1
        self.awaited[arm] = False
        self.stale[0] |= self.noise_sd == 0.0 and reward != 0.0
        count, surprise, trusted = self.counts[arm], reward - self.averages[arm], self.trust[arm]
        self.tried[0] += count == 0.0
        self.counts[arm] = count + 1.0
        self.averages[arm] += surprise / (count + 1.0)
        self.within[0] += surprise * surprise * count / (count + 1.0)
        self.trust[arm] = 1.0 / (1.0 + self.misfit * (count + 1.0))
        # The arm's average counts as one observation of weight `count * trust`; this is its change.
        change = reward + self.misfit * count * surprise
        self.estimates.add(self.estimates.features[arm], change, trusted * self.trust[arm])

    def annotate(self, arm: int, context: None) -> None:
        return None

    def needs_service(self) -> bool:
        return bool(self.results[0] >= self.refit_at or self.stale[0])

    def service(self) -> "ChallengeState":
        features, columns = self.estimates.features, self.estimates.columns
        fit = fit_arms(features[:, :-1], self.counts, self.averages, self.within[0])
        return self._replace(
            noise_sd=fit.noise_sd,
            misfit=fit.misfit,
            refit_at=next_refit(int(self.results[0])),
            estimates=arm_estimates(fit.ridge, features, columns),
            trust=1 / (1 + fit.misfit * self.counts),
            stale=np.zeros(1, np.bool_),
        )

    def _least_tried(self) -> int:
        """The last of equals, where an arm that was added late stands."""
        chosen, least = 0, math.inf
        for arm in range(len(self.counts)):
            tries = self.counts[arm] + self.awaited[arm]
            if self.available[arm] and tries <= least:
                chosen, least = arm, tries
        return chosen

    def _leader(self, scale: float) -> int:
        unit = 1.0 / scale
        for arm in range(len(self.means)):
            trust = self.trust[arm]
            mean = trust * self.estimates.means[arm] + (1.0 - trust) * self.averages[arm]
            tilted = mean * unit + self.tilts[arm]
            self.means[arm] = tilted if self.available[arm] else -math.inf
        return first_largest(self.means)

    def _challenger(self, leader: int) -> tuple[int, float]:
        """The arm with the highest mean plus bonus, and that bonus."""
        widths, misfit, optimism = self.estimates.squared_widths, self.misfit, self.optimism
        reach = (self.results[0] + _LOOK_AHEAD) / _DAMPING
        # What is learned of one arm's misfit helps no other, so it is worth less.
        own_reach = self.results[0] / (self.tried[0] + _DAMPING)
        for arm in range(len(widths)):
            trust = self.trust[arm]
            most = _worth_at_most(trust * trust * widths[arm], reach)
            most += _worth_at_most(trust * misfit, own_reach)
            self.scores[arm] = self.means[arm] + optimism * math.sqrt(most)
        challenger, highest, its_bonus = leader, self.means[leader], 0.0
        for arm in range(len(widths)):
            if self.scores[arm] > highest:
                trust = self.trust[arm]
                worth = _worth(trust * trust * widths[arm], reach)
                worth += _worth(trust * misfit, own_reach)
                bonus = optimism * math.sqrt(worth)
                if self.means[arm] + bonus > highest:
                    challenger, highest, its_bonus = arm, self.means[arm] + bonus, bonus
        return challenger, its_bonus

    def _referee(self, leader: int, challenger: int, price: float) -> int:
        """The arm, other than the leader, that tells most about their difference for its cost.

        That is its regret and the `price` of a round.
        """
        fit, trust = self.estimates, self.trust
        for axis in range(len(self.contrast)):
            ahead = trust[challenger] * fit.features[challenger, axis]
            self.contrast[axis] = ahead - trust[leader] * fit.features[leader, axis]
        fit.ridge.solve(self.contrast)
        combine_rows(fit.columns, fit.ridge.gain, self.scores)
        self.scores[challenger] += self.misfit
        ceiling = self.means[leader] + price
        for arm in range(len(trust)):
            variance = trust[arm] * (trust[arm] * fit.squared_widths[arm] + self.misfit)
            told, cost = trust[arm] * self.scores[arm], ceiling - self.means[arm]
            score = told * told / (cost * cost * (1.0 + variance))
            self.scores[arm] = score if self.available[arm] else -1.0
        self.scores[leader] = -1.0
        return first_largest(self.scores)

    def _drawn(self, rng: Generator, scale: float) -> int:
        """Thompson's choice, which spreads the asks that are open together."""
        combine_rows(self.estimates.columns, self.estimates.ridge.draw(rng, scale), self.scores)
        for arm in range(len(self.scores)):
            trust = self.trust[arm]
            own = scale * (math.sqrt(trust * self.misfit) + _TILT) * rng.standard_normal()
            score = trust * self.scores[arm] + (1.0 - trust) * self.averages[arm] + own
            self.scores[arm] = score if self.available[arm] else -math.inf
        return first_largest(self.scores)


def _standardized(features: Floats) -> Floats:
    """Centred, with a mean squared norm of 1, and in no more columns than there are arms."""
    low, high = features.min(axis=0), features.max(axis=0)
    # The columns of rare and of common categories are to count alike, and like a number's two sd.
    two_valued = ((features == low) | (features == high)).all(axis=0)
    units = np.where(two_valued, high - low, 2 * features.std(axis=0))
    scaled: Floats = (features - features.mean(axis=0)) / np.where(units > 0, units, np.inf)
    if len(scaled) < scaled.shape[1]:
        scaled = np.linalg.qr(scaled.T).R.T
    return scaled / (math.sqrt((scaled**2).sum() / len(scaled)) or 1.0)


def challenge(space: Arms, optimism: float) -> ChallengeState:
    arms = len(space)
    features = read_only(np.column_stack([_standardized(space.features), np.ones(arms)]).copy())
    prior = fit_arms(features[:, :-1], np.zeros(arms), np.zeros(arms), 0.0)
    return ChallengeState(
        optimism=optimism,
        noise_sd=prior.noise_sd,
        misfit=prior.misfit,
        refit_at=1,
        estimates=arm_estimates(prior.ridge, features, transposed(features)),
        results=np.zeros(1, np.int64),
        tried=np.zeros(1, np.int64),
        look_at=np.array([_FIRST_LOOK]),
        origin=np.zeros(1),
        within=np.zeros(1),
        counts=np.zeros(arms),
        averages=np.zeros(arms),
        trust=np.ones(arms),
        tilts=np.zeros(arms),
        awaited=np.zeros(arms, np.bool_),
        available=np.ones(arms, np.bool_),
        means=np.zeros(arms),
        scores=np.zeros(arms),
        contrast=np.zeros(features.shape[1]),
        stale=np.zeros(1, np.bool_),
    )
