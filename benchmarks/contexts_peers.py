"""The peers of `contexts`, in a process that needs nothing of ours. JSON in, JSON out."""

import json
import random
import sys
import time


def play(contexts, labels, right, wrong, rounds):
    """VW's Python loop: write the example, predict, draw an arm, and learn."""
    from vowpalwabbit import Workspace

    learner, rng = Workspace("--cb_explore_adf --squarecb -q ua --quiet"), random.Random(0)
    arms, order, mistakes = range(max(labels) + 1), [], 0
    actions = [f"|a arm{arm}" for arm in arms]
    began = time.process_time()
    for _ in range(rounds):
        order = order or rng.sample(range(len(labels)), len(labels))
        row = order.pop()
        cells = contexts[row].items()
        shared = "shared |u " + " ".join(
            f"{k}{'=' if type(v) is str else ':'}{v}" for k, v in cells
        )
        lines = [shared, *actions]
        chances = learner.predict(lines)
        (arm,) = rng.choices(arms, chances)
        reward = rng.random() < (right if arm == labels[row] else wrong)
        lines[1 + arm] = f"0:{-int(reward)}:{chances[arm]} {actions[arm]}"
        learner.learn(lines)
        mistakes += arm != labels[row]
    return {"wrong": mistakes / rounds, "rate": rounds / (time.process_time() - began)}


def intervals(logs):
    from estimators.bandits import cs

    found = []
    for log in logs:
        interval = cs.Interval()
        for logged, value, target in zip(*log, strict=True):
            interval.add_example(logged, value, target)
        found.append(interval.get(0.05))
    return found


if __name__ == "__main__":
    json.dump(
        {"play": play, "intervals": intervals}[sys.argv[1]](**json.load(sys.stdin)), sys.stdout
    )
