"""How often the intervals of `rank` cover the truth, beside their width."""

import numpy as np

import manyarms as ma
from benchmarks.judges import ABSENT, RUNS, SEED, chosen
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling
from manyarms.core.jit.native import machine_code
from manyarms.ranking.votes.reading import read_votes
from tests.problems.vote_designs import Design, covered, width

DESIGNS = {
    "13 inputs": Design(),
    "50 inputs": Design(50),
    "1,000 inputs": Design(1_000),
    "30 voters": Design(0, 30),
    "13 inputs and 30 voters": Design(13, 30),
    "13 inputs, equal items": Design(spread=0),
    "13 inputs, the nth with 1/n of the first's votes": Design(skew=1),
    "5 inputs": Design(5),
    "13 inputs and 30 voters that make no difference": Design(13, 30, sd=0),
    "The same, with 3 items": Design(13, 30, sd=0, items=3),
    "The same, with 2 items": Design(13, 30, sd=0, items=2),
    "2 items, 13 inputs that make no difference": Design(sd=0, items=2),
    "2 items, 13 inputs, a deviation of 0.12": Design(sd=0.12, items=2, spread=0.3),
    "2 items, 13 inputs and 30 voters": Design(13, 30, items=2),
}


def clustered():
    print_header("votes", "cover", "cover as independent", "ratio of widths")
    rng = np.random.default_rng(SEED)
    for name, design in chosen(list(DESIGNS.items())):
        truth, rows = design.truth(), []
        for _ in range(RUNS):
            frame = design.frame(rng)
            robust, plain = ma.rank(frame).table, ma.rank(frame, cluster=None).table
            rows.append(
                (covered(robust, truth), covered(plain, truth), width(robust) / width(plain))
            )
        robust, plain, ratio = np.mean(rows, axis=0)
        print_row(name, f"{robust:.1%}", f"{plain:.1%}", f"{ratio:.2f}")


def independent(runs=RUNS // 4):
    """A fitted judge votes afresh on the very pairs of its file."""
    print_header("votes", "runs", "95% intervals that cover the truth")
    rng = np.random.default_rng(SEED)
    for file in ("food.csv", "llmfao_crowd.csv", "llmfao_gpt4.csv", "arena_hard_battles.jsonl"):
        votes = read_votes(SHARED_DATA / "votes" / file)
        judge, hits = dueling.VoteJudge(votes), []
        world, duels = judge.start(1), list(zip(votes.first, votes.second, strict=True))
        truth = np.log(judge.matrix / judge.matrix.T).mean(axis=1)
        regret = np.zeros(0)
        respond = machine_code(answer, world, rng, duels[0], regret)
        for _ in range(runs):
            scores = np.array([respond(world, rng, duel, regret) for duel in duels])
            table = ma.rank(votes._replace(scores=scores), cluster=None).table.sort_values("name")
            hits.append((table["low"] < truth) & (truth < table["high"]))
        print_row(file, runs, f"{np.mean(hits):.1%}")


def answer(judge, rng, duel, regret):
    return judge.respond(rng, duel, regret)


def main():
    clustered()
    print()
    independent() if SHARED_DATA.exists() else print(ABSENT)
