"""The cost of naming the best item and of stopping, and the coverage of leaderboards."""

from typing import NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling
from manyarms.core.jit.compilation import borrow
from manyarms.core.jit.native import machine_code
from manyarms.core.protocol import needs_service
from manyarms.inference.best_item import Standard, duel_verdict
from manyarms.inference.betting import fitted, head_to_head
from manyarms.inference.stopping import fill_needs
from manyarms.ranking.votes.reading import read_votes

TICKETS = 10
SEED = 2028
RISK = 0.05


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


def first_right(judge, policy, horizon, runs):
    """The comparisons after which 95% of runs name the best item, and go on doing so."""
    rounds = np.linspace(0, horizon, 101)[1:].astype(int).tolist()
    problem = dueling.Identification(judge)
    options = {"seed": SEED, "checkpoints": rounds, "jobs": 1, "progress": False}
    result = ma.simulate(problem, {"it": Held(policy)}, horizon, runs, **options)
    last = np.flatnonzero(result.regret("it").mean(axis=0) > 0.05)[-1]
    return result.rounds[last + 1] if last + 1 < len(result.rounds) else np.inf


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


def naming():
    print_header("judge", "runs", "Identify", "RoundRobin", "ratio", "target")
    for name, judge, horizons, runs, target in [
        ("Arena, top 20", fitted_judge("arena_counts.csv", 20), (4_000, 25_000), 2000, 4),
        ("LLMFAO crowd", fitted_judge("llmfao_crowd.csv"), (1_600, 10_000), 2000, 5),
        ("Arena, top 100", fitted_judge("arena_counts.csv", 100), (6_000, 120_000), 600, 10),
    ]:
        ours = first_right(judge, dueling.Identify(), horizons[0], runs)
        theirs = first_right(judge, dueling.RoundRobin(), horizons[1], runs)
        goal = f"{target}" + (" MISSED" if theirs < target * ours else "")
        print_row(name, runs, f"{ours:,}", f"{theirs:,}", f"{theirs / ours:.1f}", goal)


def stopping(runs=400, baseline_runs=5):
    print_header("judge", "tolerance", f"wrong in {runs}", "median stop", "RoundRobin's")
    for name, judge, tolerance in [
        ("Arena, top 20", fitted_judge("arena_counts.csv", 20), 0.02),
        ("LLMFAO crowd", fitted_judge("llmfao_crowd.csv"), 0.02),
        ("Arena, top 100", fitted_judge("arena_counts.csv", 100), 0.02),
        ("LLMFAO GPT-4", fitted_judge("llmfao_gpt4.csv"), 0.005),
        ("Arena, top 20, 70% seat bias", fitted_judge("arena_counts.csv", 20, 0.7), 0.02),
        ("Condorcet is not Borda", against_the_scale(), 0.02),
        ("Two equal leaders of 10", scaled(np.r_[np.linspace(-1, 0.6, 8), 1, 1]), 0.02),
        ("Nine just past the tolerance", scaled(np.r_[np.zeros(9), 0.081]), 0.02),
    ]:
        policy, limit = dueling.Identify(tolerance=tolerance), 10_000_000
        costs, wrong = zip(*stops(judge, policy, tolerance, runs, limit), strict=True)
        baseline = stops(judge, dueling.RoundRobin(), tolerance, baseline_runs, limit)
        slow = [cost for cost, _ in baseline]
        median = f"{np.median(slow):,.0f}" if np.median(slow) < limit else f"over {limit:,}"
        print_row(name, tolerance, sum(wrong), f"{np.median(costs):,.0f}", median)


def coverage(runs=300):
    """A fitted judge votes afresh on the very pairs of its file."""
    print_header("votes", "runs", "95% intervals that cover the truth")
    rng = np.random.default_rng(SEED)
    for file in ("food.csv", "llmfao_crowd.csv", "llmfao_gpt4.csv", "arena_hard_battles.jsonl"):
        votes = read_votes(SHARED_DATA / "votes" / file)
        judge, covered = dueling.VoteJudge(votes), []
        world, duels = judge.start(1), list(zip(votes.first, votes.second, strict=True))
        truth = np.log(judge.matrix / judge.matrix.T).mean(axis=1)
        regret = np.zeros(0)
        respond = machine_code(answer, world, rng, duels[0], regret)
        for _ in range(runs):
            scores = np.array([respond(world, rng, duel, regret) for duel in duels])
            table = ma.rank(votes._replace(scores=scores)).table.sort_values("name")
            covered.append((table["low"] < truth) & (truth < table["high"]))
        print_row(file, runs, f"{np.mean(covered):.1%}")


def answer(judge, rng, duel, regret):
    return judge.respond(rng, duel, regret)


def main():
    if not SHARED_DATA.exists():
        print("Skipped: the votes in ../shared/data are absent.")
        return
    naming()
    print()
    stopping()
    print()
    coverage()
