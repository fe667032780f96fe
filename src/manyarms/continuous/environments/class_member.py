"""One function of a known class, as an environment."""

from typing import Any

from manyarms.continuous.environments.objective import DEFAULT_NOISE, Objective
from manyarms.continuous.function_class import FunctionClass
from manyarms.core.arrays import Numbers
from manyarms.core.noise import AnyNoise
from manyarms.core.settings import Goal, checked


class ClassMember(Objective):
    """The feedback for an action is one function of a FunctionClass, with noise.

    `truth` is that function's parameter or, if the class has no parameters, its row in the table.
    """

    # No function of the class is steeper, by the definition of its distances.
    _slope = 1.0

    @checked
    def __init__(
        self,
        space: FunctionClass,
        truth: Numbers,
        noise: AnyNoise = DEFAULT_NOISE,
        goal: Goal = "maximize",
    ) -> None:
        self.truth = truth
        super().__init__(space.functions[space.row(truth)], space, None, noise, goal)

    def facts(self, horizon: int) -> dict[str, Any]:
        return super().facts(horizon) | {"in_class": self.noise.is_subgaussian}
