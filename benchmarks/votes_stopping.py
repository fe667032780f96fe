"""What it costs to prove the best item, and how often the proof is wrong."""

from typing import NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.judges import (
    ABSENT,
    RUNS,
    SEED,
    Held,
    against_the_scale,
    chosen,
    fitted_judge,
    scaled,
)
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.native import machine_code
from manyarms.inference.duels.best_item import Standard, duel_verdict
from manyarms.inference.duels.betting import fitted, head_to_head, tallied_by_input
from manyarms.inference.duels.stopping import fill_needs
from tests.problems.vote_designs import luckiest_pair

RISK, LIMIT = 0.05, 10_000_000


@ma.compiled
class Watcher(NamedTuple):
    """Looks after every vote for an item with enough evidence against all the others."""

    tolerance: float
    results: tuple
    evidence: np.ndarray
    needs: np.ndarray
    count: np.ndarray

    def sees_a_winner(self, duel, score):
        self.count[0] += 1
        self.results.add(duel[0], duel[1], score)
        for item, rival in (duel, (duel[1], duel[0])):
            evidence = self.evidence[item]
            evidence[rival] = self.results.log_e_value(item, rival, self.tolerance)
            # No share of the risk is more than all of it.
            if evidence.min() >= -np.log(RISK):
                fill_needs(self.results, item, 1 - RISK, self.tolerance, self.needs)
                if (evidence >= self.needs).all():
                    return True
        return False


def play_until_decided(policy, judge, watcher, regret, rng, stop):
    agent, world, eyes, draws = borrow(policy), borrow(judge), borrow(watcher), borrow(rng)
    while eyes.count[0] < stop and not agent.needs_service():
        duel, note = agent.select(draws, None)
        score = world.respond(draws, duel, regret)
        agent.update(duel, score, note)
        if eyes.sees_a_winner(duel, score):
            return True
    return False


def stops(judge, policy, tolerance, runs, limit):
    """For each run the comparisons at the stop, and whether the answer was wrong."""
    items, rng = len(judge.space), np.random.default_rng(SEED)
    world, regret = judge.start(limit), np.zeros(len(judge.regret_kinds))
    loop = None
    for _ in range(runs):
        state, count = Held(policy).start(ma.Task(judge.space, limit)), np.zeros(1, np.int64)
        results, evidence = head_to_head(items), np.diag(np.full(items, np.inf))
        watcher = Watcher(tolerance, results, evidence, np.zeros(items), count)
        arguments = world, watcher, regret, rng, limit
        loop = loop or machine_code(play_until_decided, state, *arguments)
        while not loop(state, *arguments) and count[0] < limit:
            state = state.service()
        standard = Standard(1 - RISK, tolerance)
        verdict = duel_verdict(results, fitted(results), np.ones(items, bool), standard)
        assert verdict.decided or count[0] == limit
        beaten = judge.matrix[:, verdict.items[0]].max() > 0.5 + tolerance
        yield (count[0] if verdict.decided else np.inf), verdict.decided and beaten


def stopping():
    print_header("judge", "tolerance", "runs", "wrong", "median stop", "target", "RoundRobin's")
    rows = [
        ("Arena, top 20", fitted_judge("arena_counts.csv", 20), 0.02, RUNS, 5_968),
        ("LLMFAO crowd", fitted_judge("llmfao_crowd.csv"), 0.02, RUNS, 4_522),
        ("Arena, top 100", fitted_judge("arena_counts.csv", 100), 0.02, RUNS // 4, 12_267),
        ("LLMFAO GPT-4", fitted_judge("llmfao_gpt4.csv"), 0.005, RUNS // 4, 0),
        ("Arena, top 20, 70% seat bias", fitted_judge("arena_counts.csv", 20, 0.7), 0.02, RUNS, 0),
        ("Condorcet is not Borda", against_the_scale(), 0.02, RUNS, 0),
        ("Two equal leaders of 10", scaled(np.r_[np.linspace(-1, 0.6, 8), 1, 1]), 0.02, RUNS, 0),
        ("Nine just past the tolerance", scaled(np.r_[np.zeros(9), 0.081]), 0.02, RUNS, 0),
    ]
    for name, judge, tolerance, runs, target in chosen(rows):
        policy = dueling.Identify(tolerance=tolerance)
        costs, wrong = zip(*stops(judge, policy, tolerance, runs, LIMIT), strict=True)
        baseline = stops(judge, dueling.RoundRobin(), tolerance, min(runs, 3), LIMIT)
        ours, slow = np.median(costs), np.median([cost for cost, _ in baseline])
        goal = f"{target:,}" + (" MISSED" if ours > target else "") if target else ""
        median = f"{slow:,.0f}" if slow < LIMIT else f"over {LIMIT:,}"
        print_row(name, tolerance, runs, sum(wrong), f"{ours:,.0f}", goal, median)


def ever_names_the_worse(rng, inputs, scale):
    """The judge always answers alike, and prefers item 1 on 52.1% of all possible inputs."""
    turns = np.arange(3 * inputs)
    first, used = (turns + turns // inputs) % 2, turns % inputs
    scores = 1.0 * ((rng.random(inputs) < 0.521)[used] == first)
    for look in [*range(inputs // 25, inputs + 1, inputs // 25), 2 * inputs, 3 * inputs]:
        results = tallied_by_input(first[:look], 1 - first[:look], scores[:look], 2, used[:look])
        if results.log_e_value(0, 1, 0.02) > 0:
            verdict = duel_verdict(
                results, scale, np.ones(2, bool), Standard(1 - RISK, 0.02, 1, False)
            )
            if verdict.decided and verdict.items == [0]:
                return True
    return False


def hard_cases():
    print_header("case", "runs", "wrong")
    rng, scale = np.random.default_rng(SEED), fitted(head_to_head(2))
    for inputs in (50, 1_000):
        wrong = sum(ever_names_the_worse(rng, inputs, scale) for _ in range(RUNS))
        print_row(f"A judge that always answers alike, {inputs:,} inputs", RUNS, wrong)
    scale, standard = fitted(head_to_head(30)), Standard(1 - RISK, 0.02)
    cases = (luckiest_pair(rng) for _ in range(RUNS))
    wrong = sum(duel_verdict(tally, scale, left, standard).decided for tally, left in cases)
    print_row("30 items, all retired but the luckiest pair", RUNS, wrong)


def main():
    hard_cases()
    print()
    stopping() if SHARED_DATA.exists() else print(ABSENT)
