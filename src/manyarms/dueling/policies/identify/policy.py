"""Name the best item with the fewest comparisons."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Fraction, NonNegative, settings
from manyarms.dueling.policies.identify.online_bradley_terry import (
    OnlineBradleyTerry,
    online_bradley_terry,
)
from manyarms.dueling.spaces import Duel, Items
from manyarms.inference.betting import HeadToHead, head_to_head, log_e_needed

MAX_CONTENDERS = 2_000
# A rival z standard errors behind weighs exp(-_FOCUS z^2); one much further back is passed over.
_FOCUS, _FAR_BEHIND = 0.9, 12.0
_NEGLIGIBLE = 0.02


@compiled
class IdentifyState(NamedTuple):
    risk: float
    tolerance: float
    needed: float  # the evidence that settles a pair
    available: Flags  # (K,)
    results: HeadToHead
    scale: OnlineBradleyTerry
    proofs: Floats  # (K,) the evidence of `proofs_of` against each rival; NaN until needed
    proofs_of: Integers  # (1,)
    seat_surplus: Integers  # (K,) asks in the first seat, less those in the second
    weights: Floats  # (K,) scratch: each rival's threat to the leader
    gains: Floats  # (K,) scratch

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        leader, start = self.recommend(), uniform_index(rng, len(self.proofs))
        # Before any result no item leads, and none should be in every duel.
        if self.scale.learned[0] == 0 and self.available[start]:
            leader = start
        if leader != self.proofs_of[0]:
            self.proofs_of[0] = leader
            for rival in range(len(self.proofs)):
                self.proofs[rival] = math.nan
        rival, unproven = self.least_proven(leader, start)
        if rival == leader:
            return (leader, leader), None
        threat, searching = self.weigh(leader, start, unproven)
        # Once all is proven, half the duels serve a higher confidence and half a lower tolerance.
        if searching if unproven else rng.random() < 0.5:
            return self.seat(rng, threat, self.partner(leader, threat, start)), None
        return self.seat(rng, leader, rival), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.results.add(first, second, score)
            self.scale.learn(first, second, score)
            if first == self.proofs_of[0] or second == self.proofs_of[0]:
                self.proofs[first + second - self.proofs_of[0]] = math.nan

    def annotate(self, duel: Duel, context: None) -> None:
        return None

    def recommend(self) -> int:
        return self.results.leader(self.scale.mean, self.available)

    def needs_service(self) -> bool:
        return self.scale.is_stale()

    def service(self) -> Self:
        self.scale.refit(self.results)
        return self

    def least_proven(self, leader: int, start: int) -> tuple[int, bool]:
        """The rival with the least evidence against it, and whether any has too little."""
        items, scale = len(self.proofs), self.scale
        chosen, least, unproven = leader, math.inf, False
        for turn in range(items):
            rival = start + turn - (items if start + turn >= items else 0)
            if rival == leader or not self.available[rival]:
                continue
            if math.isnan(self.proofs[rival]):
                self.proofs[rival] = self.results.log_e_value(leader, rival, self.tolerance)
            proof = self.proofs[rival]
            if proof < self.needed and not unproven:
                least, unproven = math.inf, True
            waiting = scale.awaited(leader, rival)
            if waiting:
                margin = max(scale.chance(leader, rival) - 0.5, 0.0) + self.tolerance
                proof += waiting * 2.0 * margin * margin / scale.dispersion()
            if proof < least and (self.proofs[rival] < self.needed or not unproven):
                chosen, least = rival, proof
        return chosen, unproven

    def weigh(self, leader: int, start: int, unproven: bool) -> tuple[int, bool]:
        """The rival that most needs a duel, and whether the scale leaves the leader in doubt."""
        items, scale = len(self.weights), self.scale
        nearest, overruled = math.inf, False
        for rival in range(items):
            self.weights[rival], self.gains[rival] = 0.0, math.inf
            if rival == leader or not self.available[rival]:
                continue
            if not unproven or self.proofs[rival] < self.needed:
                gap = scale.mean[leader] - scale.mean[rival]
                overruled |= gap < 0.0
                self.gains[rival] = gap * gap / scale.variance(leader, rival)
                nearest = min(nearest, self.gains[rival])
        threat, untried, most, risk = leader, -1, -1.0, 0.0
        for turn in range(items):
            rival = start + turn - (items if start + turn >= items else 0)
            distance = self.gains[rival]
            if distance < math.inf and not scale.tried[rival]:
                untried = rival
            if distance < nearest + _FAR_BEHIND:
                variance = scale.variance(leader, rival)
                risk += math.exp(-0.5 * distance)
                weight = math.exp(_FOCUS * (nearest - distance))
                self.weights[rival] = weight
                # Rivals are seldom far apart in need, so spreading open tickets costs little.
                need = weight * variance * variance / (1 + scale.awaited(leader, rival))
                if need > most:
                    threat, most = rival, need
        if untried >= 0:
            return untried, True
        return threat, risk > self.risk and not overruled

    def partner(self, leader: int, item: int, start: int) -> int:
        """The opponent whose duel most shrinks the weighted variance of the leader's gaps."""
        items, scale, covariance = len(self.gains), self.scale, self.scale.covariance
        heaviest = 0.0
        for rival in range(items):
            self.gains[rival], heaviest = 0.0, max(heaviest, self.weights[rival])
        for rival in range(items):
            weight = self.weights[rival]
            if weight > _NEGLIGIBLE * heaviest:
                own = covariance[leader, item] - covariance[rival, item]
                for other in range(items):
                    shift = own - covariance[leader, other] + covariance[rival, other]
                    self.gains[other] += weight * shift * shift
        partner, most = leader, -1.0
        for turn in range(items):
            other = start + turn - (items if start + turn >= items else 0)
            if other != item and self.available[other]:
                gap = scale.mean[item] - scale.mean[other]
                noise = scale.dispersion() * (4.0 + gap * gap)
                gain = self.gains[other] / (noise + scale.variance(item, other))
                if gain > most:
                    partner, most = other, gain
        return partner

    def seat(self, rng: Generator, first: int, second: int) -> Duel:
        """Even out the pair's seats, and then each item's."""
        surplus = self.results.games(first, second) - self.results.games(second, first)
        surplus += self.scale.waiting[first, second] - self.scale.waiting[second, first]
        if abs(surplus) < 0.5:
            surplus = self.seat_surplus[first] - self.seat_surplus[second] + rng.random() - 0.5
        if surplus > 0.0:
            first, second = second, first
        self.seat_surplus[first] += 1
        self.seat_surplus[second] -= 1
        self.scale.expect(first, second)
        return first, second


@settings
class Identify(Policy):
    """Find the best item in few comparisons, then gather the evidence that confirms it.

    It keeps a Bradley-Terry posterior. While that leaves the leader in doubt, it takes the rival
    that is the greatest threat, and the opponent against whom a result tells most about the
    leader's gaps to all such rivals. After that the leader meets whichever rival it has the least
    direct evidence against, which is what a study's `decided` rests on, at this `confidence` and
    `tolerance`. An item that surely loses to another gives up the lead, whatever its strength.
    Seats alternate within each pair, and a duel that awaits its result counts as information.

    Paper: none. The search is akin to expected improvement, and the evidence is that of
    Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting".
    Assumes: results are independent. It is fastest when one scale explains them.
    Guarantee: none on its speed. Its cumulative regret is linear, since it never exploits.
    Cost: O(K^2) a round, and O(K^3) each time the results have grown by two fifths.
    Departures: none.
    """

    spaces = (Items,)
    aims_at = "simple"

    confidence: Fraction = 0.95
    tolerance: Annotated[NonNegative, Field(lt=0.5)] = 0.02

    def start(self, task: Task) -> IdentifyState:
        items = len(task.space)
        if items > MAX_CONTENDERS:
            raise InputError(
                f"there are {items:,} items; Identify takes {MAX_CONTENDERS:,}. Keep the "
                "likeliest, or use dueling.recommended()"
            )
        return IdentifyState(
            risk=1.0 - self.confidence,
            tolerance=self.tolerance,
            needed=log_e_needed(items, self.confidence),
            available=np.ones(items, bool),
            results=head_to_head(items),
            scale=online_bradley_terry(items),
            proofs=np.zeros(items),
            proofs_of=np.zeros(1, np.int64),
            seat_surplus=np.zeros(items, np.int64),
            weights=np.zeros(items),
            gains=np.zeros(items),
        )
