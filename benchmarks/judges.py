"""Simulated judges, and a policy that always has tickets open, for the sections on votes.

RUNS in the environment sets the runs of each cell; the dearest get fewer. ROWS picks some rows of
a section's main table by their numbers, as in ROWS=1,2.
"""

import os
from typing import NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.timing import SHARED_DATA
from manyarms import dueling
from manyarms.core.protocol import needs_service

RUNS = int(os.environ.get("RUNS", 400))
TICKETS = 10
SEED = 2028
ABSENT = "Skipped: the votes in ../shared/data are absent."


@ma.compiled
class HeldState(NamedTuple):
    """Passes each result on only once `TICKETS` duels are open."""

    policy: tuple
    duels: np.ndarray
    scores: np.ndarray
    count: np.ndarray

    def select(self, rng, context):
        return self.policy.select(rng, context)

    def update(self, duel, score, note):
        slot = self.count[0] % TICKETS
        self.duels[slot, 0], self.duels[slot, 1], self.scores[slot] = duel[0], duel[1], score
        self.count[0] += 1
        if self.count[0] >= TICKETS:
            slot = self.count[0] % TICKETS
            self.policy.update((self.duels[slot, 0], self.duels[slot, 1]), self.scores[slot], None)

    def recommend(self):
        return self.policy.recommend()

    def shortlist(self, named):
        self.policy.shortlist(named)

    def needs_service(self):
        return needs_service(self.policy)

    def service(self):
        return self._replace(policy=self.policy.service())


class Held:
    def __init__(self, policy):
        self.policy = policy

    def start(self, task):
        duels, count = np.zeros((TICKETS, 2), np.int64), np.zeros(1, np.int64)
        return HeldState(self.policy.start(task), duels, np.zeros(TICKETS), count)


def chosen(rows):
    """Those that ROWS in the environment lists, counting from 1, or else all."""
    wanted = os.environ.get("ROWS")
    return [rows[int(number) - 1] for number in wanted.split(",")] if wanted else rows


def fitted_judge(file, top=None, first_seat=0.5):
    return dueling.VoteJudge(SHARED_DATA / "votes" / file, top, first_seat=first_seat)


def scaled(strengths, **options):
    return dueling.PreferenceMatrix(
        1 / (1 + np.exp(-np.subtract.outer(strengths, strengths))), **options
    )


def against_the_scale():
    """Item 7 beats all others narrowly; item 2 loses to it and crushes the rest."""
    matrix = np.full((10, 10), 0.5)
    matrix[2], matrix[:, 2] = 0.9, 0.1
    matrix[7], matrix[:, 7] = 0.55, 0.45
    np.fill_diagonal(matrix, 0.5)
    return dueling.PreferenceMatrix(matrix)
