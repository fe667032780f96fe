"""The test for a change in the stream of results: Page's CUSUM (1954), for shifts of each size.

A chart for a shift of d noise deviations is multiplied by exp(psi(d z)) / (1 + d^2 / 2) for each
standardised residual z, and never falls below 1. With Catoni's (2012) influence function,
psi(x) = sign(x) ln(1 + |x| + x^2 / 2), that factor has a mean of at most 1 under any noise of unit
variance. So rare clicks and large orders raise no more false alarms than Gaussian noise may.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled

# The charts are for shifts of 2, 1, 1/2, ... deviations.
_LARGEST_SHIFT, _SHIFTS = 2.0, 7
# A chart raises a false alarm at most once in so many results, on average.
_ALARM = 1e6
# A mean of so many results is known well enough to show a shift of one deviation.
KNOWN = 8.0
# The most results that wait for the test, and by which one may be overtaken and still be in order.
RUN = 16


@compiled
class Monitor(NamedTuple):
    charts: Floats  # (_SHIFTS, 2) for a rise and for a fall
    alarm: float
    known: float
    state: Fields  # whether the level has `changed`, the `latest` ask to be told, and a `pause`

    def arrive(self, ask: int) -> None:
        """The next result is that of the ask with this number.

        Clicks come at once, and their absence when tickets expire. Such runs would pass for a
        change, so the test pauses while results are far out of order.
        """
        state = self.state[0]
        overtaken = state["latest"] - ask
        state["pause"] = max(state["pause"] - 1, 2 * overtaken if overtaken > RUN else 0)
        state["latest"] = max(state["latest"], ask)

    def add(self, z: float, count: float) -> None:
        """`z` is a result's standardised residual from the mean of `count` earlier ones."""
        state, shift = self.state[0], _LARGEST_SHIFT
        for chart in range(0 if state["pause"] else _SHIFTS):
            # An arm is replayed for its luck, so a mean of few results is too high.
            if count * shift * shift < self.known:
                break
            size = shift * abs(z)
            factor, toll = 1.0 + size + size * size / 2, 1.0 / (1.0 + shift * shift / 2)
            side = int(z < 0.0)
            self.charts[chart, side] = max(self.charts[chart, side] * factor * toll, 1.0)
            self.charts[chart, 1 - side] = max(self.charts[chart, 1 - side] / factor * toll, 1.0)
            state["changed"] |= self.charts[chart, side] > self.alarm
            shift /= 2

    def suspects(self) -> bool:
        """Whether a jump may have begun. If so, it began just after this was last false."""
        return bool(self.state[0]["changed"] or max(self.charts[0, 0], self.charts[0, 1]) > 1.0)

    def reset(self) -> None:
        self.charts[:], self.state["changed"] = 1.0, 0


def new_monitor() -> Monitor:
    return Monitor(np.ones((_SHIFTS, 2)), _ALARM, KNOWN, fields(changed=0, latest=0, pause=0))
