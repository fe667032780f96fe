"""One experiment at many values of its settings."""

import dataclasses
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from manyarms.core.annotations import UNCHECKED
from manyarms.core.arrays import Numbers
from manyarms.core.errors import InputError, located
from manyarms.core.protocol import Policies, PolicyLike, Problem
from manyarms.core.settings import Count, Horizon, Seed, checked, describe
from manyarms.simulation.engine.cluster import Executor
from manyarms.simulation.engine.delays import Delay, Lateness
from manyarms.simulation.engine.recording import Record
from manyarms.simulation.results.result import AxisScale, Result
from manyarms.simulation.results.saving import save
from manyarms.simulation.results.statistics import power_law_exponent
from manyarms.simulation.results.tables import CURVES, PAIRS, SUMMARY, TIMING, Block, Tables, frame
from manyarms.simulation.simulate import DEFAULT_RUNS, Comparison, Options, conclude, labelled, play
from manyarms.simulation.variation import ENVIRONMENT, RUN_SETTINGS, find_setting, varied

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_POINTS = 10_000
# A report shows the figures of each point only if they are this few.
_POINTS_DRAWN = 12
Maker = PolicyLike | Callable[..., PolicyLike]


def _caption(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A result for each combination of the swept values. Its tables have a column for each."""

    points: list[tuple[dict[str, Any], Result]]

    @property
    def swept(self) -> list[str]:
        return list(self.points[0][0])

    @property
    def settings(self) -> dict[str, Any]:
        """The swept values, and all the settings at the first point."""
        over = {name: list(dict.fromkeys(v[name] for v, _ in self.points)) for name in self.swept}
        return self.points[0][1].settings | {"sweep": over}

    def __repr__(self) -> str:
        return f"<Sweep over {', '.join(self.swept)}: {len(self.points)} points>"

    def _repr_html_(self) -> str:
        from manyarms.report.page import fragment

        return fragment(self.summary(), self.plot())

    def _stacked(
        self, columns: list[str], blocks_of: Callable[[Tables], Iterator[Block]]
    ) -> "pd.DataFrame":
        blocks = (
            block | values for values, result in self.points for block in blocks_of(result.tables)
        )
        return frame(list(dict.fromkeys(self.swept + columns)), blocks)

    def summary(self, kind: str | None = None) -> "pd.DataFrame":
        return self._stacked(SUMMARY, lambda each: each.summary(kind))

    def curves(self, kind: str | None = None) -> "pd.DataFrame":
        return self._stacked(CURVES, lambda each: each.curves(kind))

    def compare(self, kind: str | None = None) -> "pd.DataFrame":
        return self._stacked(PAIRS, lambda each: each.pairs(kind))

    def timing(self) -> "pd.DataFrame":
        return self._stacked(TIMING, Tables.timing)

    def _lines(self, kind: str | None) -> "pd.DataFrame":
        """The summary, with the settings after the first made part of the policy's label."""
        table, others = self.summary(kind), self.swept[1:]
        if others:
            captions = [_caption(row) for row in table[others].to_dict("records")]  # type: ignore[arg-type]
            table["policy"] = [f"{p} ({c})" for p, c in zip(table["policy"], captions, strict=True)]
        return table

    def growth(self, kind: str | None = None) -> "pd.DataFrame":
        """The exponent of each policy's mean final regret in the first swept setting."""
        import pandas as pd

        name, rows = self.swept[0], []
        for label, line in self._lines(kind).groupby("policy", sort=False):
            sizes = pd.to_numeric(line[name], errors="coerce").to_numpy()
            rows.append((label, name, power_law_exponent(sizes, line["mean"].to_numpy())))
        return pd.DataFrame(rows, columns=["policy", "setting", "exponent"])

    def plot(
        self,
        kind: str | None = None,
        *,
        ax: "Axes | None" = None,
        xscale: AxisScale | None = None,
        yscale: AxisScale = "linear",
        math: bool = False,
    ) -> "Figure":
        """Mean final regret against the first swept setting, with 95% intervals.

        By default that axis is logarithmic if the values span a factor of 30.
        """
        from manyarms.report.figures import Canvas
        from manyarms.report.plots import sweep_figure

        return sweep_figure(self._lines(kind), self.swept[0], Canvas(ax, xscale, yscale, math))

    def figures(self) -> Iterator[tuple[str, str, "Figure"]]:
        yield "sweep", f"Mean final regret against {self.swept[0]}", self.plot()
        if len(self.points) <= _POINTS_DRAWN:
            for number, (values, result) in enumerate(self.points, start=1):
                for name, caption, figure in result.figures():
                    yield f"point-{number}-{name}", f"{caption} ({_caption(values)})", figure

    def save(self, folder: str | os.PathLike[str], report: bool = False) -> None:
        """As `Result.save`; the plot is of final regret against the swept value."""
        save(self, folder, self.plot(), report)


def _shown(value: Any) -> Any:
    """A swept value as a cell of a table."""
    if isinstance(value, os.PathLike):
        return Path(value).name
    plain = describe(value)
    if isinstance(plain, dict) and "kind" in plain:
        given = ", ".join(f"{k}={v}" for k, v in plain.items() if k != "kind" and v is not None)
        return f"{plain['kind']}({given})"
    return json.dumps(plain) if isinstance(plain, list | dict) or plain is None else plain


def _axis(name: str, values: Any) -> list[tuple[Any, Any]]:
    """Each value with how it is shown."""
    if not isinstance(values, list | tuple | range | np.ndarray) or len(values) == 0:
        raise InputError(f"{name} must be given a list of values, not {values!r}")
    shown = [_shown(value) for value in values]
    if len(set(shown)) < len(shown):
        shown = [f"{number}: {each}" for number, each in enumerate(shown, start=1)]
    return list(zip(values, shown, strict=True))


@checked
def _schedule(
    horizon: Horizon | None, delay: Delay | None, batch: Horizon | None
) -> tuple[int, Lateness]:
    if horizon is None:
        raise InputError("horizon is missing; give it, or sweep over it")
    return horizon, Lateness.of(delay, batch)


@checked
def sweep(
    environment: Problem,
    policies: Annotated[Policies | Maker | Iterable[Maker] | Mapping[str, Maker], UNCHECKED],
    over: Mapping[str, Any],
    horizon: Horizon | None = None,
    runs: Count = DEFAULT_RUNS,
    seed: Seed = 0,
    *,
    delay: Delay | None = None,
    batch: Horizon | None = None,
    record: Record | None = None,
    jobs: Count | None = None,
    executor: Executor | None = None,
    out: str | Path | None = None,
    checkpoints: Numbers | None = None,
    progress: bool | None = None,
    compiled: bool = True,
) -> Sweep:
    """`simulate` at every combination of the values in `over`.

    A key of `over` is "horizon", "delay", "batch" or the name of a setting: of the environment if
    it has one, or else of every policy that has one. Dots say more: "noise.sd", or "RUCB.alpha" for
    one label. The environment, or a policy, may be a function that makes one from swept arguments.

    Examples:
        >>> def coins(gap):
        ...     return finite.Bandit([0.5, 0.5 - gap], ma.Bernoulli())
        >>> result = ma.sweep(coins, finite.UCB(), {"gap": [0.1, 0.2]}, horizon=1000)
        >>> result.summary()["gap"].tolist()
        [0.1, 0.2]
    """
    options = Options(runs, seed, jobs, executor, out, checkpoints, progress, compiled, record)
    by_label = labelled(policies, environment)
    count = math.prod(len(values) if hasattr(values, "__len__") else 1 for values in over.values())
    if not over or count > MAX_POINTS:
        raise InputError(f"a sweep needs a setting to vary, and has at most {MAX_POINTS:,} points")
    axes = [_axis(name, values) for name, values in over.items()]
    things = {ENVIRONMENT: environment, **by_label}
    places = {name: find_setting(name, environment, by_label) for name in over}
    for one, other in combinations(over, 2):
        if set(places[one]) & set(places[other]):
            raise InputError(f"{one!r} and {other!r} would both set the same setting")
    # A swept setting called "policy" or "sd" must not replace the tables' own column.
    own = {*SUMMARY, *PAIRS}
    columns = [".".join(places[name][0][-2:]) if name in own else name for name in over]

    points, comparisons = [], []
    for combination in product(*axes):
        shown = {column: each for column, (_, each) in zip(columns, combination, strict=True)}
        changes = {
            place: value
            for name, (value, _) in zip(over, combination, strict=True)
            for place in places[name]
        }
        with located(_caption(shown)):
            given = zip(RUN_SETTINGS, (horizon, delay, batch), strict=True)
            length, lateness = _schedule(*(changes.get((name,), usual) for name, usual in given))
            made = {root: varied(thing, root, changes, length) for root, thing in things.items()}
            comparison = Comparison(made.pop(ENVIRONMENT), made, length, lateness, options, count)
        for series in comparison.series.values():
            # Holding every point's first states at once could take more memory than the runs.
            series.name, series.first = f"{series.name} at {_caption(shown)}", None
        points.append(shown)
        comparisons.append(comparison)

    play(comparisons, options)
    results = [(shown, each.result()) for shown, each in zip(points, comparisons, strict=True)]
    finished = [(shown, result) for shown, result in results if result is not None]
    outcome: Sweep = conclude(comparisons, Sweep(finished) if finished else None, options)
    return outcome
