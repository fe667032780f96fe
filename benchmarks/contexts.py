"""Contextual decisions and off-policy evaluation, beside Vowpal Wabbit and vw-estimators.

    python -m benchmarks.contexts SECTION ... [--runs N]

The peers run in the interpreter that VW_PYTHON names, or else in this one.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import pandas as pd

import manyarms as ma
from benchmarks.timing import SHARED_DATA, print_header, print_row, settle
from manyarms import continuous, linear

# The percentage of wrong arms, with labels and with clicks, of the best of a dozen settings of
# Vowpal Wabbit 9.11 and MABWiser 2.7 on each file. Nothing of ours was tuned on the last two.
BEST_PEER = {
    "mushroom": (0.30, 2.6),
    "shuttle": (4.7, 11.9),
    "letter": (43.8, 72.0),
    "adult": (16.9, 21.8),
    "satimage": (20.0, 32.4),
}
CLICKS, CLICK_ROUNDS = {"right": 0.10, "wrong": 0.02, "noise": ma.Bernoulli()}, 50_000


def peer(job, **arguments):
    """None if the peer is not installed."""
    command = [
        os.environ.get("VW_PYTHON", sys.executable),
        Path(__file__).with_name("contexts_peers.py"),
    ]
    done = subprocess.run(
        [*command, job], input=json.dumps(arguments), capture_output=True, text=True
    )
    if "ModuleNotFoundError" in done.stderr:
        return None
    done.check_returncode()
    return json.loads(done.stdout)


def geometric_mean(values):
    return math.exp(np.mean(np.log(values)))


def rows_of(frame):
    """For VW, which is given standardised numbers."""
    cells = frame.drop(columns="label")
    numbers = cells.select_dtypes("number")
    cells[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).fillna(0).round(4)
    return {"contexts": cells.to_dict("records"), "labels": pd.factorize(frame.label)[0].tolist()}


def mistakes(runs, with_peer=False):
    print_header("file", "feedback", "% wrong", "best peer", "ratio", "VW squarecb")
    for mode, feedback in enumerate(["labels", "clicks"]):
        ratios = []
        for name, best in BEST_PEER.items():
            path = SHARED_DATA / "contexts" / f"{name}.csv"
            problem = linear.Labelled(path, **(CLICKS if mode else {}))
            rounds = CLICK_ROUNDS if mode else len(problem)
            result = ma.simulate(
                problem, {"it": linear.recommended()}, rounds, runs, seed=17, jobs=1, progress=False
            )
            wrong = 100 * result.regret("it", "mistakes")[:, -1].mean() / rounds
            ratios.append(wrong / best[mode])
            chances = {"right": problem.right, "wrong": problem.wrong, "rounds": rounds}
            theirs = with_peer and peer("play", **rows_of(pd.read_csv(path)), **chances)
            theirs = f"{100 * theirs['wrong']:.2f}" if theirs else "-"
            print_row(name, feedback, f"{wrong:.2f}", best[mode], f"{ratios[-1]:.2f}", theirs)
        print_row("geometric mean", feedback, "", "", f"{geometric_mean(ratios):.2f}", "")


def beside_vw(runs):
    mistakes(runs, with_peer=True)


def study_loop(study, contexts, labels):
    """CPU-seconds, and the share of wrong arms."""
    began, wrong = time.process_time(), 0
    for context, label in zip(contexts, labels, strict=True):
        ticket = study.ask(context)
        study.tell(ticket.id, float(ticket.action == label))
        wrong += ticket.action != label
    return time.process_time() - began, wrong / len(labels)


def speed(runs):
    """The 16 numbers of the letters, with the labels in 2, 10 and 26 classes."""
    frame, ratios = pd.read_csv(SHARED_DATA / "contexts" / "letter.csv"), []
    contexts = frame.drop(columns="label").to_dict("records")
    print_header("arms", "ours /s", "VW /s", "ratio")
    for arms in (2, 10, 26):
        own = frame.assign(label=(pd.factorize(frame.label)[0] % arms).astype(str))
        space, labels = linear.Labelled(own).space, own.label.tolist()
        study_loop(ma.Study.create(None, space), contexts[:100], labels[:100])
        settle()
        times = [study_loop(ma.Study.create(None, space), contexts, labels)[0] for _ in range(runs)]
        ours = len(labels) / np.median(times)
        theirs = peer("play", **rows_of(own), right=1, wrong=0, rounds=len(labels))
        ratios.append(ours / theirs["rate"] if theirs else math.nan)
        print_row(arms, f"{ours:,.0f}", theirs and f"{theirs['rate']:,.0f}", f"{ratios[-1]:.2f}")
    print_row("geometric mean", "", "", f"{geometric_mean(ratios):.2f}")


def size(runs):
    rng, rounds = np.random.default_rng(0), 10_000
    names = [f"x{k}" for k in range(100)]
    wide = pd.DataFrame(rng.normal(size=(rounds, 100)), columns=names)
    users = pd.DataFrame(
        {"age": rng.integers(80, size=rounds), "user": rng.integers(10_000, size=rounds)}
    )
    cases = {
        "200 arms, 100 numbers": (linear.ContextArms(range(200), names), wide),
        "10 arms, 10,000 values": (linear.ContextArms(range(10), ["age"], ["user"]), users),
    }
    print_header("space", "rounds /s", "state, MB", "log, bytes a round", "context, bytes")
    for label, (space, frame) in cases.items():
        contexts, labels = frame.to_dict("records"), list(map(str, (frame.iloc[:, 0] > 0) * 1))
        study = ma.Study.create(None, space)
        seconds = study_loop(study, contexts, labels)[0]
        with tempfile.TemporaryDirectory() as folder:
            study.backup(path := Path(folder) / "s.db")
            state = len(study._journal.current().packed().data)
            stored = (path.stat().st_size - state) / rounds
        print_row(
            label,
            f"{rounds / seconds:,.0f}",
            f"{state / 1e6:.1f}",
            f"{stored:,.0f}",
            len(json.dumps(contexts[0])),
        )


@numba.njit
def ridge(x):
    return 1 - abs(x[1] - x[0])


@numba.njit
def wave(x):
    return 0.3 * x[0] + 0.7 * math.exp(-30 * (x[1] - 0.5 - 0.35 * math.sin(6 * x[0])) ** 2)


@numba.njit
def switch(x):
    """The better of two peaks depends on the context."""
    return max(x[0] * (1 - 5 * abs(x[1] - 0.2)), (1 - x[0]) * (1 - 5 * abs(x[1] - 0.8)), 0.0)


@numba.njit
def bowl(x):
    return 1 - (x[2] - x[0] * x[1]) ** 2 - (x[3] - 0.2 - 0.6 * x[1]) ** 2


BOXES = {
    "ridge": (ridge, 1, numba.njit(lambda c: 1.0)),
    "wave": (wave, 1, numba.njit(lambda c: 0.3 * c[0] + 0.7)),
    "switch": (switch, 1, numba.njit(lambda c: max(c[0], 1 - c[0]))),
    "bowl": (bowl, 2, numba.njit(lambda c: 1.0)),
}


def boxes(runs):
    print_header("problem", "noise", "rounds", "recommended", "ContextualZooming", "ratio")
    for name, (f, axes, best) in BOXES.items():
        space = continuous.ContextBox(*({f"{x}{k}": (0, 1) for k in range(axes)} for x in "ac"))
        for sd in (0.1, 0.5):
            problem = continuous.ContextualObjective(f, space, best, ma.Gaussian(sd))
            options = {"runs": runs, "jobs": 1, "progress": False}
            ours = ma.simulate(problem, {"it": continuous.recommended()}, 10_000, **options)
            for rounds in (1_000, 10_000):
                theirs = ma.simulate(
                    problem, {"it": continuous.ContextualZooming()}, rounds, **options
                )
                other = theirs.regret("it")[:, -1].mean()
                own = np.interp(rounds, ours.rounds, ours.regret("it").mean(axis=0))
                print_row(
                    name, sd, f"{rounds:,}", f"{own:.0f}", f"{other:.0f}", f"{own / other:.2f}"
                )


def adaptive_log(rng, means, rows, floor):
    """Thompson sampling in batches of 50, with its chances from 400 draws."""
    wins, losses, parts = np.ones(len(means)), np.ones(len(means)), []
    for _ in range(rows // 50):
        best = rng.beta(wins, losses, (400, len(means))).argmax(axis=1)
        chances = floor + (1 - floor * len(means)) * np.bincount(best, minlength=len(means)) / 400
        arms = rng.choice(len(means), 50, p=chances)
        values = 1.0 * (rng.random(50) < means[arms])
        wins += np.bincount(arms, values, len(means))
        losses += np.bincount(arms, 1 - values, len(means))
        parts.append(np.column_stack([arms, values, chances[arms]]))
    return pd.DataFrame(np.vstack(parts), columns=["arm", "value", "probability"])


def coverage(runs):
    rng, logs = np.random.default_rng(0), 20 * runs
    print_header("means", "floor", "target", "logs", "covered", "width", "vw-estimators' cs")
    for means in (np.array([0.5, 0.45, 0.3]), np.array([0.05, 0.02, 0.02])):
        for floor in (0.0, 0.05, 1 / 3):
            drawn = [adaptive_log(rng, means, 2_000, floor) for _ in range(logs)]
            for name, shares in {"uniform": np.ones(3) / 3, "worst arm": np.eye(3)[2]}.items():
                ends = np.array(
                    [ma.evaluate(log, dict(enumerate(shares))).interval for log in drawn]
                )
                rows = [[log.probability, log.value, shares[log.arm.astype(int)]] for log in drawn]
                theirs = peer("intervals", logs=np.array(rows[:10]).tolist())
                covered = ((ends[:, 0] <= shares @ means) & (shares @ means <= ends[:, 1])).mean()
                widths = (np.diff(each[:10]).mean() for each in (ends, theirs or [[0, np.nan]]))
                print_row(
                    means,
                    f"{floor:.2f}",
                    name,
                    logs,
                    f"{covered:.1%}",
                    *(f"{w:.3f}" for w in widths),
                )


def own_log(runs, rows=400):
    """A study is the target on its own log. The truth is what the judged copies would earn."""
    from manyarms.evaluation.targets import StudyTarget

    rng, space = np.random.default_rng(0), linear.ContextArms(list("abc"), ["x"])
    judged, chances_of = [], StudyTarget.chances

    def means(x):
        return np.column_stack([0.2 + 0.4 * x, 0.6 - 0.4 * x, 0.4 + 0 * x])

    def recorded(target, batch, first):
        chances = chances_of(target, batch, first)
        judged.append(
            (chances[:, target._columns] * means(batch.given_contexts.numbers["x"])).sum()
        )
        return chances

    found = []
    with mock.patch.object(StudyTarget, "chances", recorded):
        for seed in range(100 * runs):
            study = ma.Study.create(None, space, linear.recommended(explore=0.2), seed=seed)
            for x in rng.random(rows):
                ticket = study.ask({"x": x})
                study.tell(ticket.id, rng.random() < means(x)[0, "abc".index(ticket.action)])
            judged.clear()
            answer = ma.evaluate(study, study)
            (low, high), truth = answer.interval, sum(judged) / rows
            found.append([low <= truth <= high, high - low, answer.estimate - truth, truth])
    print_header("logs", "covered", "width", "bias", "truth")
    print_row(len(found), *(f"{x:.3f}" for x in np.mean(found, axis=0)))


def verdicts(runs):
    """Whole studies by the default, in which the users' baseline goes with their best arm."""
    rng, space = np.random.default_rng(0), linear.ContextArms(list("abc"), ["x"], ["group"])

    def means(x, group):
        return (0.2 + 0.3 * x + np.array([0.2 * x * x, 0.15 * (group == 0), 0.08 + 0 * x])).T

    overall = np.mean([means(np.linspace(0, 1, 999), np.full(999, g)) for g in range(3)], (0, 1))
    print_header("explore", "studies", "overall: covered", "width", "a context: covered", "width")
    for explore in (0.0, 0.2):
        found = []
        for seed in range(10 * runs):
            study = ma.Study.create(None, space, linear.recommended(explore=explore), seed=seed)
            for x, group in zip(rng.random(2000), rng.integers(3, size=2000), strict=True):
                ticket = study.ask({"x": x, "group": group})
                study.tell(ticket.id, rng.random() < means(x, group)["abc".index(ticket.action)])
            for context, truths in [(None, overall), (ticket.context, means(x, group))]:
                verdict = study.recommend(context=context)
                (low, high), truth = verdict.interval, truths["abc".index(verdict.action)]
                found += [low <= truth <= high, high - low]
        print_row(
            explore, 10 * runs, *(f"{x:.2f}" for x in np.reshape(found, (-1, 4)).mean(axis=0))
        )


def long_log(runs, rows=10_000_000):
    """The peak is this process's, with the frame in it, so run this section alone."""
    import resource

    rng = np.random.default_rng(0)
    log = pd.DataFrame({"arm": rng.integers(20, size=rows), "age": rng.random(rows)})
    log = log.assign(value=1 * (rng.random(rows) < 0.1 * log.age), probability=0.05)
    began = time.process_time()
    answer = ma.evaluate(log, "uniform", context="age")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{rows:,} rows: {time.process_time() - began:.0f} s, {peak:.2f} GB. {answer}")


SECTIONS = {
    f.__name__: f
    for f in (mistakes, beside_vw, speed, size, boxes, coverage, own_log, verdicts, long_log)
}


def main(sections=("beside_vw", "speed", "size", "boxes", "coverage", "verdicts"), runs=3):
    for section in sections:
        print(f"\n### {section}\n")
        SECTIONS[section](runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
