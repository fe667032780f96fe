"""A user's function, with each of its values checked, from Python and from compiled code."""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import MAX_MAGNITUDE, Floats
from manyarms.core.errors import InputError
from manyarms.core.jit.callbacks import Function, native_callback, python_callback
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.noise import Noise, require_possible_mean
from manyarms.core.protocol import sign_of
from manyarms.core.settings import Goal

# Lets `best` be a value rounded to four figures.
_BEST_SLACK = 5e-4


@kernel
def beats(value: float, best: float, sign: float) -> bool:
    return sign * (value - best) > _BEST_SLACK * abs(best) + 1e-9


@compiled
class Evaluator(NamedTuple):
    function: Any  # a C function of (address, length)
    complain: Any  # another, which puts into words the fault of a point followed by its value
    fault: Floats  # (D + 1,) for that
    allowed: tuple[float, float]
    sign: float  # 1 for rewards, -1 for losses

    def at(self, point: Floats, best: float) -> float:
        """The value; or NaN, and then `raise_failure` tells why."""
        value: float = self.function(point.ctypes, len(point))
        if self.allowed[0] <= value <= self.allowed[1] and not beats(value, best, self.sign):
            return value
        for axis in range(len(point)):
            self.fault[axis] = point[axis]
        self.fault[-1] = value
        self.complain(self.fault.ctypes, len(self.fault))
        return math.nan


class CheckedFunction:
    """`place` names a point for a message, and `best` gives the value that cannot be beaten."""

    def __init__(
        self,
        label: str,
        function: Function,
        place: Callable[[Any], object],
        best: Callable[[Any], float],
        noise: Noise,
        goal: Goal,
    ) -> None:
        self.label, self.function, self.place, self.best = label, function, place, best
        self.noise, self.goal = noise, goal
        low, high = noise.mean_range
        self.allowed = max(low, -MAX_MAGNITUDE), min(high, MAX_MAGNITUDE)

    def __call__(self, point: Any) -> float:
        """The value, or an error that names the point if that is not a possible mean."""
        return self._judged(point, self._finite_value(point))

    def _finite_value(self, point: Any) -> float:
        try:
            returned = self.function(point.copy() if isinstance(point, np.ndarray) else point)
        except Exception as error:
            raise InputError(
                f"{self.label} raised {type(error).__name__} at {self.place(point)}: {error}"
            ) from error
        try:
            value = returned if isinstance(returned, float) else np.asarray(returned, float).item()
        except (TypeError, ValueError):
            value = math.nan
        if -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
            return value
        raise InputError(
            f"{self.label} returned {returned} at {self.place(point)}, which is not a finite number"
        )

    def _judged(self, point: Any, value: float) -> float:
        best = self.best(point)
        possible = self.allowed[0] <= value <= self.allowed[1]
        if possible and not beats(value, best, sign_of(self.goal)):
            return value
        where = f"at {self.place(point)}"
        require_possible_mean(self.noise, value, where)
        raise InputError(
            f"{self.label} is {value:g} {where}, which beats best = {best:g} "
            f"for goal = {self.goal!r}"
        )

    def _complain(self, fault: Floats) -> float:
        point, value = fault[:-1], float(fault[-1])
        if abs(value) <= MAX_MAGNITUDE:
            return self._judged(point, value)
        # Plain Python has given its reason already, and a second call might not fail.
        return value if self.calls_python else self(point)

    @property
    def calls_python(self) -> bool:
        return native_callback(self.function) is None

    def start(self, dimension: int) -> Evaluator:
        native = native_callback(self.function)
        return Evaluator(
            function=native.ctypes if native else python_callback(self._finite_value, _remember),
            complain=python_callback(self._complain, _remember),
            fault=np.zeros(dimension + 1),
            allowed=self.allowed,
            sign=sign_of(self.goal),
        )


def unbeatable(point: Any) -> float:
    """For a function with no known best: nothing beats NaN."""
    return math.nan


# What a function last raised on this thread, since an exception cannot cross compiled code.
_failures = threading.local()


def _remember(error: BaseException) -> None:
    _failures.last = error


def raise_failure() -> None:
    """Raise the reason why an evaluator on this thread has just given NaN."""
    if "last" in vars(_failures):
        raise vars(_failures).pop("last")


class RecommendationError(InputError):
    """Lets compiled code raise that reason."""

    def __init__(self, *arguments: object) -> None:
        # Numba may make the exception more than once, so the reason stays where it is.
        reason = vars(_failures).get("last")
        if isinstance(reason, InputError):
            arguments = (f"at the point that it recommends, {reason}",)
        elif reason is not None:
            raise_failure()
        super().__init__(*arguments)
