"""Name the best item, or the best few, with the fewest comparisons."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, PolicyState, Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Count, Fraction, NonNegative, settings
from manyarms.defaults.per_context import per_context
from manyarms.dueling.policies.identify.online_bradley_terry import (
    OnlineBradleyTerry,
    online_bradley_terry,
)
from manyarms.dueling.policies.preference_gp import PreferenceGP
from manyarms.dueling.spaces import Duel, Items
from manyarms.inference.duels.betting import HeadToHead, head_to_head, tallied
from manyarms.inference.duels.stopping import log_e_needed

MAX_CONTENDERS = 2_000
# A rival z standard errors behind weighs exp(-_FOCUS z^2); one much further back is passed over.
_FOCUS, _FAR_BEHIND = 0.9, 12.0
_NEGLIGIBLE = 0.02
# The error bound, sum exp(-z^2 / 2) over rivals, is several times the chance of a wrong leader.
_LOW_ERROR = 0.25


@compiled
class IdentifyState(NamedTuple):
    low_error: float  # at which the search gives way to confirming
    slack: float  # in log odds: a rival that is ahead by less is no threat
    tolerance: float
    needed: float  # the evidence that settles a pair
    available: Flags  # (K,)
    results: HeadToHead
    scale: OnlineBradleyTerry
    leaders: Integers  # (top,)
    rivals: Flags  # (K,) available, and not among the leaders
    proofs: Floats  # (top, K) the evidence of `proofs_of` against each rival; NaN until needed
    proofs_of: Integers  # (top,)
    seat_surplus: Integers  # (K,) asks in the first seat, less those in the second
    distances: Floats  # (top, K) scratch: each leader's margin, in squared standard errors
    weights: Floats  # (K,) scratch: each item's part in the error bound
    needs: Floats  # (K,) scratch: what a duel of each rival would take from the error bound
    shifts: Floats  # (K,) scratch
    gains: Floats  # (K,) scratch

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        start = uniform_index(rng, len(self.rivals))
        self.shortlist(self.leaders)
        # Before any result no item leads, and none should be in every duel.
        if self.scale.learned[0] == 0 and self.rivals[start]:
            self.rivals[start], self.rivals[self.leaders[0]], self.leaders[0] = False, True, start
        weakest, rival, least, unproven = self.leaders[0], -1, math.inf, False
        for place in range(len(self.leaders)):
            other, proof, lacking = self.least_proven(place, start)
            if other >= 0 and (lacking > unproven or (lacking == unproven and proof < least)):
                weakest, rival, least, unproven = self.leaders[place], other, proof, lacking
        if rival < 0:
            return self.least_met(rng, start), None

        error_bound, overruled = self.weigh(unproven)
        threat = self.threat(start)
        untried = threat >= 0 and self.scale.tried[threat] == 0
        searching = untried or (error_bound > self.low_error and not overruled)
        # Once all is proven, half the duels serve a higher confidence and half a lower tolerance.
        if threat >= 0 and (searching if unproven else rng.random() < 0.5):
            # A lone leader's own duels will count as evidence too, if it keeps the lead.
            favour = 1.0 + 1.0 / (error_bound + _NEGLIGIBLE) if len(self.leaders) == 1 else 1.0
            return self.seat(rng, threat, self.partner(threat, start, favour)), None
        return self.seat(rng, weakest, rival), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.results.add(first, second, score)
            self.scale.learn(first, second, score)
            for place, leader in enumerate(self.proofs_of):
                if leader in (first, second):
                    self.proofs[place, first + second - leader] = math.nan

    def annotate(self, duel: Duel, context: None) -> None:
        self.count_asks(duel, 1)

    def cancel(self, duel: Duel, note: None) -> None:
        self.count_asks(duel, -1)

    def recommend(self) -> int:
        return self.results.leader(self.scale.mean, self.available)

    def needs_service(self) -> bool:
        return self.scale.is_stale()

    def service(self) -> Self:
        self.scale.refit(self.results)
        return self

    def learn(self, duels: Integers, scores: Floats, contexts: None) -> Self:
        first, second = np.reshape(duels, (-1, 2)).astype(np.int64).T
        items = len(self.rivals)
        self.results.counts[:] = tallied(first, second, scores, items).counts
        self.seat_surplus[:] = np.bincount(first, minlength=items)
        self.seat_surplus[:] -= np.bincount(second, minlength=items)
        self.scale.learned[0] = np.count_nonzero(first != second)
        return self.service() if self.scale.learned[0] else self

    def has_stopped(self) -> bool:
        """Whether the last `select` found every leader proven against every rival."""
        for place in range(len(self.leaders)):
            for rival in range(len(self.rivals)):
                if self.rivals[rival] and not self.proofs[place, rival] >= self.needed:
                    return False
        return bool(self.scale.learned[0] > 0)

    def shortlist(self, named: Integers) -> None:
        for item in range(len(self.rivals)):
            self.rivals[item] = self.available[item]
        self.results.leaders(self.scale.mean, self.rivals, named)

    def count_asks(self, duel: Duel, asks: int) -> None:
        first, second = duel
        self.seat_surplus[first] += asks
        self.seat_surplus[second] -= asks
        if first != second and self.scale.waiting[first, second] + asks >= 0:
            self.scale.expect(first, second, asks)

    def least_proven(self, place: int, start: int) -> tuple[int, float, bool]:
        """The rival with the least evidence against it, how much, and whether any lacks some."""
        items, scale, leader, proofs = (
            len(self.rivals),
            self.scale,
            self.leaders[place],
            self.proofs[place],
        )
        if leader != self.proofs_of[place]:
            self.proofs_of[place] = leader
            for rival in range(items):
                proofs[rival] = math.nan
        chosen, least, unproven = -1, math.inf, False
        for turn in range(items):
            rival = start + turn - (items if start + turn >= items else 0)
            if not self.rivals[rival]:
                continue
            if math.isnan(proofs[rival]):
                proofs[rival] = self.results.log_e_value(leader, rival, self.tolerance)
            proof = proofs[rival]
            if proof < self.needed and not unproven:
                least, unproven = math.inf, True
            waiting = scale.awaited(leader, rival)
            if waiting:
                margin = max(scale.chance(leader, rival) - 0.5, 0.0) + self.tolerance
                proof += waiting * 2.0 * margin * margin / scale.dispersion()
            if proof < least and (proofs[rival] < self.needed or not unproven):
                chosen, least = rival, proof
        return chosen, least, unproven

    def least_met(self, rng: Generator, start: int) -> Duel:
        """With no rival left, only the leaders' order remains to be learnt."""
        first, second, fewest = self.leaders[0], self.leaders[0], math.inf
        for place, one in enumerate(self.leaders):
            for other in self.leaders[:place]:
                met = self.results.games(one, other) + self.results.games(other, one)
                if one >= 0 and met + self.scale.awaited(one, other) < fewest:
                    first, second, fewest = one, other, met + self.scale.awaited(one, other)
        return self.seat(rng, first, second)

    def measure(self, unproven: bool) -> tuple[float, bool]:
        """Fill `distances`. It gives the least, and whether a rival is stronger than a leader."""
        scale, nearest, overruled = self.scale, math.inf, False
        for place, leader in enumerate(self.leaders):
            for rival in range(len(self.rivals)):
                distance = math.inf
                if self.rivals[rival] and (not unproven or self.proofs[place, rival] < self.needed):
                    gap = scale.mean[leader] - scale.mean[rival]
                    overruled |= gap < 0.0
                    gap += self.slack
                    distance = gap * gap / scale.variance(leader, rival)
                self.distances[place, rival], nearest = distance, min(nearest, distance)
        return nearest, overruled

    def weigh(self, unproven: bool) -> tuple[float, bool]:
        """Fill `weights` and `needs`. It gives the error bound, and whether a rival is ahead."""
        (nearest, overruled), error_bound = self.measure(unproven), 0.0
        for item in range(len(self.rivals)):
            self.weights[item] = self.needs[item] = 0.0
        for place, leader in enumerate(self.leaders):
            for rival, distance in enumerate(self.distances[place]):
                if distance < nearest + _FAR_BEHIND:
                    error_bound += math.exp(-0.5 * distance)
                    # A pair's part falls with the share of its variance that a duel takes away.
                    # A lone leader is found sooner if the little known rivals weigh in full.
                    variance = self.scale.variance(leader, rival)
                    weight = math.exp(_FOCUS * (nearest - distance))
                    weight /= variance if len(self.leaders) > 1 else 1.0
                    self.weights[leader] += weight
                    self.weights[rival] += weight
                    # Rivals are seldom far apart in need, so spreading open tickets costs little.
                    waiting = self.scale.awaited(leader, rival)
                    self.needs[rival] += weight * variance * variance / (1 + waiting)
        return error_bound, overruled

    def threat(self, start: int) -> int:
        """The rival that most needs a duel."""
        items, threat, most = len(self.needs), -1, 0.0
        for turn in range(items):
            rival = start + turn - (items if start + turn >= items else 0)
            if self.rivals[rival] and self.scale.tried[rival] == 0:
                return rival
            if self.needs[rival] > most:
                threat, most = rival, self.needs[rival]
        return threat

    def foresee(self, item: int) -> None:
        """Fill `gains` with the weighted squares of how far each duel of the item moves the gaps.

        A pair weighs as the product of its two items, so this takes K^2 steps for any `top`.
        """
        items, covariance, total, heaviest = len(self.gains), self.scale.covariance, 0.0, 0.0
        for other in range(items):
            self.gains[other] = self.shifts[other] = 0.0
            if self.rivals[other]:
                total, heaviest = total + self.weights[other], max(heaviest, self.weights[other])
        if total == 0.0:
            return
        # The variance of the leaders' moves, and then the rivals' moves from their mean.
        for leader in self.leaders:
            weight, own = self.weights[leader], covariance[leader, item]
            for other in range(items):
                shift = own - covariance[leader, other]
                self.shifts[other] += weight / total * shift
                self.gains[other] += weight * shift * shift
        for other in range(items):
            self.gains[other] -= total * self.shifts[other] * self.shifts[other]
        for rival in range(items):
            weight, own = self.weights[rival], covariance[rival, item]
            if self.rivals[rival] and weight > _NEGLIGIBLE * heaviest:
                for other in range(items):
                    shift = own - covariance[rival, other] - self.shifts[other]
                    self.gains[other] += weight * shift * shift

    def partner(self, item: int, start: int, favour: float) -> int:
        """The opponent whose duel most shrinks the weighted variance of the leaders' gaps."""
        items, scale, leader = len(self.gains), self.scale, int(self.leaders[0])
        self.foresee(item)
        self.gains[leader] *= favour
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
        self.count_asks((first, second), 1)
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

    With `top`, there are that many leaders. The search weighs every gap between one of them and
    a rival at once, and each must then be confirmed against every item that is left out. It learns
    each named context apart. On `Parameters` and `Points` it stands for `PreferenceGP`.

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
    top: Count = 1

    def start(self, task: Task) -> PolicyState:
        items = len(task.space)
        if items > MAX_CONTENDERS:
            raise InputError(
                f"there are {items:,} items; Identify takes {MAX_CONTENDERS:,}. Keep the "
                "likeliest, or use dueling.recommended()"
            )
        if self.top > max(items - 1, 1):
            raise InputError(f"top = {self.top}: it must be less than the {items:,} items")
        state = IdentifyState(
            # Several leaders cost much more to confirm, and near ties among them are the rule.
            low_error=_LOW_ERROR / self.top**2,
            slack=4.0 * self.tolerance * (1.0 - 1.0 / self.top),
            tolerance=self.tolerance,
            needed=log_e_needed(items, self.confidence, self.top - 1),
            available=np.ones(items, bool),
            results=head_to_head(items),
            scale=online_bradley_terry(items),
            leaders=np.zeros(self.top, np.int64),
            rivals=np.ones(items, bool),
            proofs=np.zeros((self.top, items)),
            proofs_of=np.full(self.top, -1),
            seat_surplus=np.zeros(items, np.int64),
            distances=np.zeros((self.top, items)),
            weights=np.zeros(items),
            needs=np.zeros(items),
            shifts=np.zeros(items),
            gains=np.zeros(items),
        )
        return per_context(state, task.space.context_count)

    @property
    def stands_for(self) -> PreferenceGP | None:
        return PreferenceGP() if self.top == 1 else None
