"""Challenges to a leader, by confidence bounds that pool the evidence of all pairs."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import PolicyState, Task
from manyarms.core.settings import Real, settings
from manyarms.defaults.per_context import per_context
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_ties
from manyarms.dueling.policies.pooled_ucb.indirect_evidence import IndirectEvidence, no_evidence
from manyarms.dueling.policies.preference_gp import PreferenceGP
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure

_NOBODY = -1

# Chosen together on random problems; the regret is not sensitive to any of them.
_PRIOR_DUELS = 8.0
_PAIR_DUELS = 1500.0
_INDIRECT_LIMIT = 3.0
_DEVIATIONS_TO_LEAD = 2.0
_ROUNDS_PER_REVIEW = 12
# Exploring early what a long run would explore later costs it nothing, and saves the rare runs that
# would settle on a wrong leader meanwhile.
_LOOK_AHEAD = 3_000.0
# Above any bound, as the level stays under 100.
_UNTRIED = 100.0


@compiled
class PooledUCBState(NamedTuple):
    """The bounds are brought up to date at reviews, and between those only for arms that duel."""

    exploration: float
    pool: IndirectEvidence
    available: NDArray[np.bool_]  # (K,)
    reviewed: NDArray[np.bool_]  # (K,) what `available` was at the last review
    may_lead: NDArray[np.bool_]  # (K,) the available arms with the fewest sure defeats
    is_stale: NDArray[np.bool_]  # (K,) whether the arm's priority is
    priorities: Floats  # (K,) above 0 if the arm could beat the leader
    jitter: Floats  # (K,) tiny random numbers that break ties
    defeats: Integers  # (K,)
    results: Integers  # (K,)
    pending: Integers  # (K,) challenges that await their result
    counters: Fields
    review: Fields  # from the last review

    def select(self, rng: Generator, context: None) -> tuple[Duel, int]:
        counters, changed = self.counters[0], False
        counters["round"] += 1
        for arm in range(len(self.available)):
            changed |= self.available[arm] != self.reviewed[arm]
        if changed or counters["round"] >= counters["next_review"]:
            self.review_leader(rng)
        leader = counters["leader"]
        rival = leader if counters["is_quiet"] else self.challenger(leader)
        if rival == leader:
            counters["is_quiet"] = 1
            return (leader, leader), leader
        self.pending[rival] += 1
        self.is_stale[rival] = True
        # A judge's liking for one seat must not count for either arm.
        return ((leader, rival) if rng.random() < 0.5 else (rival, leader)), rival

    def update(self, duel: Duel, score: float, challenger: int) -> None:
        first, second = duel
        if first == second:
            return
        self.pending[challenger] -= 1
        self.pool.add(first, second, score)
        self.counters[0]["is_quiet"] = 0
        for arm in duel:
            self.results[arm] += 1
            self.is_stale[arm] = True
        if self.counters[0]["leader"] in duel:
            self.consider(first + second - self.counters[0]["leader"])

    def annotate(self, duel: Duel, context: None) -> int:
        first, second = duel
        self.counters[0]["round"] += 1
        challenger = first if self.results[first] < self.results[second] else second
        if first != second:
            self.pending[challenger] += 1
            self.is_stale[challenger] = True
        return challenger

    def cancel(self, duel: Duel, challenger: int) -> None:
        counters = self.counters[0]
        counters["round"], counters["next_review"] = counters["round"] - 1, 0
        if duel[0] != duel[1]:
            self.pending[challenger] -= 1

    def needs_service(self) -> bool:
        return self.pool.is_full()

    def service(self) -> "PooledUCBState":
        return self._replace(pool=self.pool.grown())

    def challenger(self, leader: int) -> int:
        challenger, highest = leader, 0.0
        for arm in range(len(self.priorities)):
            if self.is_stale[arm]:
                self.priorities[arm], self.is_stale[arm] = self.priority(arm, leader), False
            if self.priorities[arm] > highest:
                challenger, highest = arm, self.priorities[arm]
        return challenger

    def is_sure(self, lead: float, duels: float) -> bool:
        return bool(lead > 0.0 and lead * lead > 2.0 * self.review[0]["sure_level"] * duels)

    def priority(self, arm: int, leader: int) -> float:
        lead, duels = self.pool.record(arm, leader)
        if arm == leader or not self.available[arm] or self.is_sure(lead, duels):
            return -math.inf
        if self.results[arm] + self.pending[arm] == 0:
            return _UNTRIED + float(self.jitter[arm])
        margin, worth = self.pool.estimate(arm, leader)
        worth += self.pending[arm]
        effort = max(min(self.review[0]["rivals"] * worth, self.review[0]["worth"]), worth)
        rounds = self.review[0]["round_at_review"] + _LOOK_AHEAD
        level = math.log(1.0 + self.exploration * rounds / effort)
        bound = margin + math.sqrt(level / (2.0 * worth)) + self.jitter[arm]
        # Open asks are shared among all the arms whose bound is above 0.
        return float(bound / (1 + self.pending[arm]))

    def review_leader(self, rng: Generator) -> None:
        counters, review, arms = self.counters[0], self.review[0], len(self.available)
        if counters["leader"] == _NOBODY:
            for arm in range(arms):
                self.jitter[arm] = 1e-9 * rng.random()
        counters["next_review"] = counters["round"] + 1 + counters["round"] // _ROUNDS_PER_REVIEW
        review["sure_level"] = math.log(counters["round"] + arms)
        self.sweep_pairs()
        if counters["leader"] == _NOBODY or not self.may_lead[counters["leader"]]:
            highest = -math.inf
            for arm in range(arms):
                strength = self.pool.strength(arm) + self.jitter[arm]
                if self.may_lead[arm] and strength > highest:
                    counters["leader"], highest = arm, strength
        counters["is_quiet"] = 0
        review["round_at_review"], review["rivals"], review["worth"] = counters["round"], 0.0, 0.0
        for arm in range(arms):
            self.reviewed[arm], self.is_stale[arm] = self.available[arm], True
            if self.available[arm] and arm != counters["leader"]:
                review["rivals"] += 1.0
                review["worth"] += self.pool.estimate(arm, counters["leader"])[1]

    def sweep_pairs(self) -> None:
        """Pass every pair's messages once, and find the arms that may lead."""
        pool, fewest = self.pool, len(self.defeats)
        for arm in range(len(self.defeats)):
            self.defeats[arm] = 0
        for pair in range(1, pool.size[0]):
            pool.propagate(pair)
            earlier, later = pool.arms[pair, 0], pool.arms[pair, 1]
            won, lost = pool.wins[pair, 0], pool.wins[pair, 1]
            counts = self.available[earlier] and self.available[later]
            if counts and self.is_sure(abs(won - lost), won + lost):
                self.defeats[later if won > lost else earlier] += 1
        for arm in range(len(self.defeats)):
            if self.available[arm]:
                fewest = min(fewest, self.defeats[arm])
        for arm in range(len(self.defeats)):
            self.may_lead[arm] = self.available[arm] and self.defeats[arm] == fewest

    def consider(self, rival: int) -> None:
        """After a duel with the leader, hand over the lead or call a review if either is due."""
        leader = self.counters[0]["leader"]
        margin, worth = self.pool.estimate(rival, leader)
        lead, duels = self.pool.record(rival, leader)
        if self.may_lead[rival] and 2.0 * margin * math.sqrt(worth) > _DEVIATIONS_TO_LEAD:
            self.counters[0]["leader"], self.counters[0]["next_review"] = rival, 0
        elif self.is_sure(lead, duels):
            self.counters[0]["next_review"] = 0


@settings
class PooledUCB(ItemPolicy):
    """A leader duels the arm with the highest bound against it, or itself if none could beat it.

    An arm's margin over the leader is estimated from their own duels, and from all other duels
    through a strength for each arm. That indirect evidence is worth a limited amount, so duels
    of the pair itself always prevail in the end. If the estimate is worth m duels, the bound adds
    `sqrt(ln(1 + exploration (t + 3000) / effort) / 2m)`. The effort is m for each rival of the
    leader, or the worth of all their estimates if that is less, so a crowd of arms is explored more
    thinly. An arm takes the lead when its margin is two standard deviations above 0. Only the arms
    with the fewest sure defeats may lead, so that cycles are escaped, and a Copeland winner is
    found when there is no Condorcet winner. It learns each named context apart. On `Parameters` and
    `Points` it stands for `PreferenceGP`.

    Paper: none; it is this library's own. The bound is akin to MOSS, of Audibert and Bubeck
    (2009), "Minimax Policies for Adversarial and Stochastic Bandits".
    Assumes: a Condorcet winner, or else that no two arms tie exactly. No scale is assumed.
    Guarantee: none is proved. As with D-TS, the regret of single runs has a heavy tail.
    Cost: O(K) a round, and O(pairs that have met) whenever the lead changes or t grows by 1/12.
    Departures: none.
    """

    exploration: Annotated[Real, Field(gt=0, le=1e6)] = 2.0

    def start(self, task: Task) -> PolicyState:
        arms = len(task.space)
        state = PooledUCBState(
            exploration=self.exploration,
            pool=no_evidence(arms, _PRIOR_DUELS, _PAIR_DUELS, _INDIRECT_LIMIT),
            available=np.ones(arms, bool),
            reviewed=np.ones(arms, bool),
            may_lead=np.ones(arms, bool),
            is_stale=np.ones(arms, bool),
            priorities=np.zeros(arms),
            jitter=np.zeros(arms),
            defeats=np.zeros(arms, np.int64),
            results=np.zeros(arms, np.int64),
            pending=np.zeros(arms, np.int64),
            counters=fields(round=0, leader=_NOBODY, next_review=0, is_quiet=0),
            review=fields(sure_level=0.0, round_at_review=0.0, rivals=0.0, worth=0.0),
        )
        return per_context(state, task.space.context_count)

    @property
    def stands_for(self) -> PreferenceGP:
        return PreferenceGP()

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_ties(structure)
