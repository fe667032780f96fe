"""Copeland Confidence Bound."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from manyarms.core.arrays import Fields, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_ties
from manyarms.dueling.policies.confidence.upper_bounds import UpperBounds, unseen_bounds
from manyarms.dueling.policies.record import DuelRecord, empty_record
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure

_OUTDATED = -1


@compiled
class CCBState(NamedTuple):
    """The hypotheses depend only on which defeats are sure, so are revised when those change."""

    alpha: float
    record: DuelRecord
    bounds: UpperBounds
    shortlisted: NDArray[np.bool_]  # (K,) the paper's B
    threats: Integers  # (K, K) row i starts with the paper's B^i
    threat_counts: Integers  # (K,)
    open_counts: Integers  # (K,) the threats at the start of each row whose pair is not settled
    favoured: Integers  # (K,) starts with the contenders that are shortlisted
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        counters["round"] += 1
        level = self.alpha * math.log(counters["round"])
        contenders = self.record.raise_level(level)
        if counters["revision"] != self.record.revision[0]:
            self.revise(rng, contenders)
        if counters["open"] > 0 and rng.random() < 0.25:
            return self.open_threat(uniform_index(rng, counters["open"])), None
        if counters["favoured"] > 0 and rng.random() < 2.0 / 3.0:
            champion = self.favoured[uniform_index(rng, counters["favoured"])]
        else:
            champion = self.record.contenders[uniform_index(rng, contenders)]
        return (champion, self.challenger(rng, champion, level)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.record.add(first, second, score)
            self.bounds.refresh(first, second, self.record.wins)

    def annotate(self, duel: Duel, context: None) -> None:
        self.counters[0]["round"] += 1

    def open_threat(self, number: int) -> Duel:
        arm = 0
        while number >= self.open_counts[arm]:
            number -= self.open_counts[arm]
            arm += 1
        return arm, self.threats[arm, number]

    def challenger(self, rng: Generator, champion: int, level: float) -> int:
        values, open_threats = self.bounds.values, self.open_counts[champion]
        self.bounds.compute(champion, math.sqrt(level))
        for rival in range(len(values)):
            if self.record.surely_loses(champion, rival):
                values[rival] = -math.inf
        if open_threats > 0 and rng.random() < 0.5:
            # No two plausible bounds differ by this much, so the threats now come first.
            for place in range(open_threats):
                values[self.threats[champion, place]] += 2.0 + math.sqrt(level)
        return self.bounds.highest(rng, champion)

    def revise(self, rng: Generator, contenders: int) -> None:
        record, arms = self.record, len(self.shortlisted)
        self.counters[0]["revision"] = record.revision[0]
        if self.is_disproved():
            self.forget()
        if not self.narrow_shortlist():
            self.forget()
            self.counters[0]["revision"] = _OUTDATED
        favoured, found_winner = 0, False
        for arm in record.contenders[:contenders]:
            if record.defeats[arm] + record.victories[arm] == arms - 1:
                self.shortlisted[arm], self.threat_counts[arm] = True, 0
                self.counters[0]["losses"], found_winner = record.defeats[arm], True
            self.favoured[favoured] = arm
            favoured += 1 if self.shortlisted[arm] else 0
        self.counters[0]["favoured"], self.counters[0]["open"] = favoured, 0
        for arm in range(arms):
            if found_winner:
                self.trim(rng, arm, self.counters[0]["losses"] + 1)
            self.open_counts[arm] = 0
            for place in range(self.threat_counts[arm]):
                if not record.surely_loses(arm, self.threats[arm, place]):
                    self.swap(arm, place, self.open_counts[arm])
                    self.open_counts[arm] += 1
            self.counters[0]["open"] += self.open_counts[arm]

    def is_disproved(self) -> bool:
        for arm in range(len(self.shortlisted)):
            for place in range(self.threat_counts[arm]):
                if self.record.surely_loses(self.threats[arm, place], arm):
                    return True
        return False

    def forget(self) -> None:
        self.counters[0]["losses"] = len(self.shortlisted)
        for arm in range(len(self.shortlisted)):
            self.shortlisted[arm], self.threat_counts[arm] = True, 0

    def narrow_shortlist(self) -> bool:
        """Strike off the arms that cannot match another's sure wins. Is any arm left?"""
        arms, most, any_left = len(self.shortlisted), 0, False
        for arm in range(arms):
            most = max(most, self.record.victories[arm])
        for arm in range(arms):
            if self.shortlisted[arm] and arms - 1 - self.record.defeats[arm] < most:
                self.shortlisted[arm] = False
                if self.threat_counts[arm] != self.counters[0]["losses"] + 1:
                    self.threat_counts[arm] = 0
                    for rival in range(arms):
                        if self.record.surely_loses(arm, rival):
                            self.threats[arm, self.threat_counts[arm]] = rival
                            self.threat_counts[arm] += 1
            any_left |= self.shortlisted[arm]
        return any_left

    def trim(self, rng: Generator, arm: int, needed: int) -> None:
        """Keep just enough threats to rule the arm out, chosen at random; or none if too few."""
        count = self.threat_counts[arm]
        if count > needed:
            for place in range(needed):
                self.swap(arm, place, place + uniform_index(rng, count - place))
        self.threat_counts[arm] = needed if count >= needed else 0

    def swap(self, arm: int, place: int, other: int) -> None:
        row = self.threats[arm]
        row[place], row[other] = row[other], row[place]


@settings
class CCB(ItemPolicy):
    """Duel a plausible Copeland winner against the arm with the best chance of unseating it.

    The bounds are those of RUCB, with `alpha`. It keeps a shortlist of winners, and for each other
    arm a few threats whose wins would rule that arm out. A quarter of the rounds test an unsettled
    threat. The rest take an arm that plausibly beats the most others, preferring the shortlist,
    against the unsettled opponent with the highest bound, half the time from its threats.

    Paper: Zoghi, Karnin, Whiteson and de Rijke (2015), "Copeland Dueling Bandits".
    Assumes: a Condorcet winner, or else that no two arms tie exactly.
    Guarantee: Copeland regret O(K^2 + (C + L) K log n) with high probability, for C Copeland
    winners that each lose to L arms.
    Cost: O(K) a round, and O(K^2) at worst when a pair becomes settled or unsettled; O(K^2) memory.
    Departures: an arm with no unsettled threat takes its opponent from all arms.
    """

    alpha: Annotated[float, Field(gt=0.5)] = 0.51

    def start(self, task: Task) -> CCBState:
        arms = len(task.space)
        return CCBState(
            alpha=self.alpha,
            record=empty_record(arms),
            bounds=unseen_bounds(arms),
            shortlisted=np.ones(arms, bool),
            threats=np.zeros((arms, arms), np.int64),
            threat_counts=np.zeros(arms, np.int64),
            open_counts=np.zeros(arms, np.int64),
            favoured=np.zeros(arms, np.int64),
            counters=fields(round=0, revision=_OUTDATED, losses=arms, open=0, favoured=0),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_ties(structure)
