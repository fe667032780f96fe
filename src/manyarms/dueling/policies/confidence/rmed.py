"""Relative Minimum Empirical Divergence: RMED1, RMED2 and RMED2FH, which share one state."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Task, known
from manyarms.core.settings import Horizon, NonNegative, Positive, settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.policies.record import round_before
from manyarms.dueling.spaces import Duel
from manyarms.finite.divergence import divergence

_LEADER_FIRST, _CHEAPEST_NOW, _CHEAPEST_FIXED = range(3)
_NOBODY = -1
# The authors' program takes no duel's estimated regret to be less.
_LEAST_REGRET = 0.01
# Evidence is summed in whole steps, since sums of differences would drift and break ties.
_STEP = math.log(2.0) / 2**32


@kernel
def _log_log(rounds: int) -> float:
    return math.log(math.log(max(rounds, 3)))


@kernel
def _steps(evidence: float) -> float:
    return float(np.rint(evidence / _STEP))


@compiled
class RMEDState(NamedTuple):
    rule: int  # how an opponent is chosen
    slack: float  # the paper's f(K)
    alpha: float
    horizon: int  # RMED2FH's
    wins: Floats  # (K, K) of the row over the column
    evidence: Floats  # (K, K) duels times kl(win rate, 1/2), where the row trails
    against: Floats  # (K,) the sum of each row of evidence, in steps: the paper's I
    listed: Integers  # (K,) starts with the arms of the present list
    waiting: Integers  # (K,) 1 for those of them that are still to play
    joined: Integers  # (K,) 1 for the arms of the next list
    fixed_rivals: Integers  # (K,) RMED2FH's
    counters: Fields
    unchallenged: Floats  # (1,) before this round the leader is listed alone and meets itself

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        if counters["round"] < self.unchallenged[0]:
            counters["round"] += 1
            return (counters["leader"], counters["leader"]), None
        if counters["place"] > 0:
            self.enrol()
        counters["round"] += 1
        if counters["place"] == 0:
            first, second = self.forced_pair()
            if first != second:
                return (first, second), None
        arm = self.listed[counters["place"]]
        counters["place"] += 1
        self.waiting[arm] = 0
        rival = self.opponent(arm)
        if rival == arm and counters["listed"] == 1:
            self.unchallenged[0] = round_before(self.next_challenge(arm))
        return (arm, rival), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first == second:
            return
        self.wins[first, second] += score
        self.wins[second, first] += 1.0 - score
        evidence = self.duels(first, second) * divergence(self.rate(first, second), 0.5)
        leader, self.unchallenged[0] = self.counters[0]["leader"], 0.0
        before = self.against[leader]
        for arm, rival in ((first, second), (second, first)):
            own = evidence if self.trails(arm, rival) else 0.0
            self.against[arm] += _steps(own) - _steps(self.evidence[arm, rival])
            self.evidence[arm, rival] = own
        # Unless the leader has fallen back, only these two can have passed it.
        fell_back = self.against[leader] > before
        for place in range(len(self.against) if fell_back else 2):
            arm = place if fell_back else duel[place]
            if (self.against[arm], arm) < (self.against[leader], leader):
                leader = arm
        self.counters[0]["leader"] = leader

    def annotate(self, duel: Duel, context: None) -> None:
        self.counters[0]["round"] += 1

    def enrol(self) -> None:
        """After each duel of a list, put the plausible arms on the next, which may then begin."""
        counters = self.counters[0]
        limit = (
            self.against[counters["leader"]] + (math.log(counters["round"]) + self.slack) / _STEP
        )
        for arm in range(len(self.joined)):
            self.joined[arm] |= (self.against[arm] <= limit) & (self.waiting[arm] == 0)
        if counters["place"] == counters["listed"]:
            listed = 0
            for arm in range(len(self.joined)):
                self.listed[listed] = arm
                listed += self.joined[arm]
                self.waiting[arm], self.joined[arm] = self.joined[arm], 0
            counters["place"], counters["listed"] = 0, listed

    def next_challenge(self, leader: int) -> float:
        """The logarithm of the round in which another arm is enrolled, or the quota rises."""
        nearest = math.inf
        for arm in range(len(self.against)):
            nearest = min(nearest, math.inf if arm == leader else self.against[arm])
        log_round: float = (nearest - self.against[leader]) * _STEP - self.slack
        if self.rule == _CHEAPEST_NOW and self.counters[0]["quota"] < 4.0 * self.alpha:
            return min(log_round, math.exp(self.counters[0]["quota"] / self.alpha))
        return log_round

    def forced_pair(self) -> Duel:
        """The next pair that is short of its quota of duels, or a self-duel if there is none.

        The pairs are swept in turn, again and again, until a whole sweep finds none.
        """
        counters, arms = self.counters[0], len(self.against)
        if self.rule == _CHEAPEST_NOW:
            quota = math.ceil(self.alpha * _log_log(counters["round"]))
            if quota > counters["quota"]:
                counters["quota"], counters["short"] = quota, 1
        while counters["pair"] > 0 or counters["short"]:
            if counters["pair"] == 0:
                counters["short"] = 0
            first, second = counters["pair"] // arms, counters["pair"] % arms
            counters["pair"] = (counters["pair"] + 1) % (arms * arms)
            # Fractional scores may leave a count a hair below a whole number.
            if first < second and self.duels(first, second) < counters["quota"] - 0.5:
                counters["short"] = 1
                return first, second
        if self.rule == _CHEAPEST_FIXED and self.fixed_rivals[0] == _NOBODY:
            for arm in range(arms):
                self.fixed_rivals[arm] = self.cheapest_rival(arm)
        return 0, 0

    def duels(self, arm: int, rival: int) -> float:
        duels: float = self.wins[arm, rival] + self.wins[rival, arm]
        return duels

    def rate(self, arm: int, rival: int) -> float:
        """Every pair has had a duel by the time that this is asked."""
        return 0.5 if arm == rival else float(self.wins[arm, rival] / self.duels(arm, rival))

    def trails(self, arm: int, rival: int) -> bool:
        return bool(arm != rival and self.wins[arm, rival] <= self.wins[rival, arm])

    def cheapest_rival(self, arm: int) -> int:
        leader: int = self.counters[0]["leader"]
        cheapest, least = leader, math.inf
        for rival in range(len(self.against)):
            if self.evidence[arm, rival] > 0.0:
                regret = max(self.rate(leader, arm) + self.rate(leader, rival) - 1.0, _LEAST_REGRET)
                cost = regret * self.duels(arm, rival) / self.evidence[arm, rival]
                if cost < least:
                    cheapest, least = rival, cost
        return cheapest

    def opponent(self, arm: int) -> int:
        leader: int = self.counters[0]["leader"]
        if self.rule != _LEADER_FIRST:
            is_fixed = self.rule == _CHEAPEST_FIXED
            rival: int = self.fixed_rivals[arm] if is_fixed else self.cheapest_rival(arm)
            if self.trails(arm, rival):
                ratio = _log_log(self.horizon if is_fixed else self.counters[0]["round"])
                if self.duels(arm, leader) * ratio >= self.duels(arm, rival):
                    return rival
        if self.trails(arm, leader):
            return leader
        hardest, lowest = leader, math.inf
        for rival in range(len(self.against)):
            if self.trails(arm, rival) and self.rate(arm, rival) < lowest:
                hardest, lowest = rival, self.rate(arm, rival)
        return hardest


@settings
class RMED1(ItemPolicy):
    """Play in turn the arms that could still be the winner, each against the likeliest winner.

    The evidence against an arm is the sum of `duels * kl(win rate, 1/2)` over the arms that it
    trails, and the leader has the least. After one duel of every pair, an arm is played while its
    evidence is within `ln t + slack` of the leader's. It meets the leader if it trails the leader
    or nobody, and otherwise the arm that beats it most. `slack` defaults to `0.3 K^1.01`.

    Paper: Komiyama, Honda, Kashima and Nakagawa (2015), "Regret Lower Bound and Optimal Algorithm
    in Dueling Bandit Problem".
    Assumes: a Condorcet winner.
    Guarantee: expected strong regret tends to ln n times the sum of `gap / kl(1/2 - gap, 1/2)`,
    which is the lower bound if the winner is the cheapest arm with which to rule out each other.
    The bound at a finite n has a further term of order K^(2 + epsilon).
    Cost: O(K) a round; O(K^2) memory.
    Departures: none.
    """

    slack: NonNegative | None = None

    def defaults(self, task: Task) -> dict[str, float]:
        return {"slack": 0.3 * len(task.space) ** 1.01}

    def start(self, task: Task) -> RMEDState:
        return self._first_state(len(task.space), _LEADER_FIRST)

    def _first_state(self, arms: int, rule: int, alpha: float = 0.0, horizon: int = 1) -> RMEDState:
        quota = max(math.ceil(alpha * _log_log(horizon)), 1)
        return RMEDState(
            rule=rule,
            slack=known(self.slack, "slack"),
            alpha=alpha,
            horizon=horizon,
            wins=np.zeros((arms, arms)),
            evidence=np.zeros((arms, arms)),
            against=np.zeros(arms),
            listed=np.arange(arms, dtype=np.int64),
            waiting=np.ones(arms, np.int64),
            joined=np.zeros(arms, np.int64),
            fixed_rivals=np.full(arms, _NOBODY, np.int64),
            counters=fields(round=0, leader=0, place=0, listed=arms, quota=quota, pair=0, short=1),
            unchallenged=np.zeros(1),
        )


@settings
class RMED2(RMED1):
    """RMED1 in which an arm meets the opponent that rules it out at the least regret.

    Every pair is kept at `alpha ln ln t` duels. An arm meets its cheapest opponent while it has
    met the leader at least `1 / ln ln t` times as often, and otherwise follows RMED1.

    Paper: Komiyama, Honda, Kashima and Nakagawa (2015), "Regret Lower Bound and Optimal Algorithm
    in Dueling Bandit Problem".
    Assumes: a Condorcet winner.
    Guarantee: none is proved; it is the form of RMED2FH that needs no horizon.
    Cost: O(K) a round, amortised; O(K^2) memory.
    Departures: as in the authors' program, a duel's estimated regret is at least 0.01.
    """

    alpha: Annotated[Positive, Field(le=1e6)] = 3.0

    def start(self, task: Task) -> RMEDState:
        return self._first_state(len(task.space), _CHEAPEST_NOW, self.alpha)


@settings
class RMED2FH(RMED2):
    """RMED2 for a fixed horizon, which settles each arm's cheapest opponent at the start.

    It does so after `ceil(alpha ln ln horizon)` duels of every pair.

    Paper: Komiyama, Honda, Kashima and Nakagawa (2015), "Regret Lower Bound and Optimal Algorithm
    in Dueling Bandit Problem".
    Assumes: a Condorcet winner.
    Guarantee: expected strong regret that meets the lower bound as the horizon grows, for a large
    enough `alpha`.
    Cost: O(K) a round, amortised; O(K^2) memory.
    Departures: as in the authors' program, a duel's estimated regret is at least 0.01.
    """

    horizon: Horizon | None = None

    def start(self, task: Task) -> RMEDState:
        horizon = known(self.horizon, "horizon")
        return self._first_state(len(task.space), _CHEAPEST_FIXED, self.alpha, horizon)
