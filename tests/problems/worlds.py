"""A small problem on each kind of space, in the same terms, so that one scenario serves them all.

Every action has a position from 0 to 1, and the mean rises with it from 9 to 11.
"""

import numpy as np

import manyarms as ma
from manyarms import continuous, dueling, finite, linear

NAMES = ["low", "middle", "high"]
THIRDS = np.array([0.0, 0.5, 1.0])


def rising(position):
    return 9 + 2 * position


def falling(position):
    return 11 - 2 * position


class World:
    """This one has three named arms."""

    is_duel = False
    options = "members"
    create_with = {}  # noqa: RUF012

    def __init__(self, space):
        self.space = space

    def study(self, policy=None, **options):
        return ma.Study.create(None, self.space, policy, **self.create_with | options)

    def context(self, rng):
        return None

    def action(self, position, rng):
        return NAMES[round(2 * position)]

    def position(self, action, context):
        return THIRDS[NAMES.index(action)]

    def positions(self, action, context):
        return [self.position(action, context)]

    def value(self, rng, means):
        return rng.normal(means[0], 0.3)

    def some_action(self, rng):
        return self.action(rng.uniform(-0.25, 1.25, 1).clip(0, 1)[0], rng)

    def past(self, rng, count, mean=rising):
        """Results for `observe_many`, of actions that are drawn evenly."""
        trials = [(self.some_action(rng), self.context(rng)) for _ in range(count)]
        return [
            (action, self.value(rng, list(map(mean, self.positions(action, context)))), context)
            for action, context in trials
        ]

    def play(self, study, rng, count, mean=rising, fails=lambda position: False, tags=None):
        """The positions that the study asks for, a row for each trial."""
        asked = []
        for _ in range(count):
            ticket = study.ask(self.context(rng), tags=tags)
            asked.append(positions := self.positions(ticket.action, ticket.context))
            if any(map(fails, positions)):
                study.fail(ticket.id, "it crashed")
            else:
                study.tell(ticket.id, self.value(rng, list(map(mean, positions))))
        return np.array(asked)

    def answer(self, verdict):
        """The position that a verdict names."""
        return self.position(verdict.action, None)

    def leader(self, status):
        """The position that a table of `status()` puts first."""
        return self.position(status["name"].iloc[0], None)


class Bounded(World):
    """The default on plain arms takes only results within bounds."""

    create_with = {"bounds": (6, 16)}  # noqa: RUF012


class WithPeople(World):
    def context(self, rng):
        return {"age": rng.uniform(20, 70)}


class Rows(World):
    def context(self, rng):
        return np.column_stack([THIRDS, THIRDS == 0.5])

    def action(self, position, rng):
        return round(2 * position)

    def position(self, action, context):
        return THIRDS[action]

    def answer(self, verdict):
        return verdict.action[0]

    def leader(self, status):
        return THIRDS[int(status["name"].iloc[0].removeprefix("row "))]


class Vectors(World):
    options = "points"

    def action(self, position, rng):
        return [2 * position - 1, rng.uniform(-1, 1) * (position * (1 - position)) ** 0.5]

    def position(self, action, context):
        return (action[0] + 1) / 2

    def some_action(self, rng):
        return self.action(rng.random(), rng)

    def leader(self, status):
        return (float(status["name"].iloc[0][1:].split(",")[0]) + 1) / 2


class Line(Vectors):
    def action(self, position, rng):
        return {"x": position}

    def position(self, action, context):
        return action["x"]

    def leader(self, status):
        return status["value"].iloc[status["estimate"].to_numpy().argmax()]


class LineWithPeople(Line, WithPeople):
    pass


class Duels(World):
    is_duel = True

    def positions(self, action, context):
        return [self.position(each, context) for each in action]

    def value(self, rng, means):
        return float(rng.logistic() < 2.5 * (means[0] - means[1]))

    def some_action(self, rng):
        return tuple(rng.permutation(NAMES)[:2].tolist())


class DuelsInWeather(Duels):
    def context(self, rng):
        return ["rain", "sun"][rng.integers(2)]


class Sliders(Duels, Line):
    def some_action(self, rng):
        return self.action(rng.random(), rng), self.action(rng.random(), rng)


class Points(Sliders):
    def action(self, position, rng):
        return [2 * position - 1]

    def position(self, action, context):
        return (action[0] + 1) / 2

    def leader(self, status):
        return (super().leader(status) + 1) / 2


# For each kind of space: its world, or why it has none.
WORLDS = {
    finite.PlainArms: Bounded(finite.PlainArms(names=NAMES)),
    continuous.MetricSpace: World(continuous.MetricSpace(points=THIRDS, names=NAMES)),
    linear.Arms: World(linear.Arms(names=NAMES)),
    linear.ContextArms: WithPeople(linear.ContextArms(NAMES, numbers=["age"])),
    linear.ChangingArms: Rows(linear.ChangingArms(2)),
    linear.Ball: Vectors(linear.Ball(2)),
    linear.Cube: Vectors(linear.Cube(2)),
    linear.Augmented: "it has no default policy, and its verdict is that of a ball",
    continuous.Box: Line(continuous.Box({"x": (0, 1)})),
    continuous.ContextBox: LineWithPeople(continuous.ContextBox({"x": (0, 1)}, {"age": (20, 70)})),
    dueling.Items: Duels(dueling.Items(NAMES)),
    dueling.ContextualItems: DuelsInWeather(dueling.ContextualItems(NAMES, ["rain", "sun"])),
    dueling.Parameters: Sliders(dueling.Parameters({"x": (0, 1)})),
    dueling.Points: Points(dueling.Points(1)),
}
