"""`simulate`: check everything, then play every run that is not already saved."""

import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.core.arrays import MAX_ENTRIES, Integers, Numbers, as_finite, as_names, read_only
from manyarms.core.errors import InputError, located
from manyarms.core.jit.native import refresh_jitted
from manyarms.core.progress import progress_bar
from manyarms.core.protocol import Environment, Policies, Policy, Problem, attribute, suited
from manyarms.core.settings import Count, Horizon, Seed, checked, describe
from manyarms.simulation.engine.cluster import Executor, play_on_executor
from manyarms.simulation.engine.delays import Delay, Lateness
from manyarms.simulation.engine.match import MAX_COUNTS, Match, Terms
from manyarms.simulation.engine.recording import Record, probes_by_label
from manyarms.simulation.engine.series import Recipe, Series, instance, instance_stream, is_random
from manyarms.simulation.engine.threads import play_on_threads, usable_cores
from manyarms.simulation.results.archive import Archive, opened_archive
from manyarms.simulation.results.result import Result
from manyarms.simulation.results.saving import Presented, keep_latest, require_result_folder

DEFAULT_RUNS = 20
MAX_JOBS = 1024
_PLAYS_SAMPLED, _PLAYS_SAMPLED_IN_ALL = 2_000, 1_000_000

Folder = str | os.PathLike[str]


class SimulationError(InputError):
    """Some policies failed in mid-run. `result` holds the others, or is None if there are none."""

    def __init__(self, message: str, result: Presented | None = None) -> None:
        super().__init__(message)
        self.result = result


@checked
def simulate(
    environment: Problem,
    policies: Policies,
    horizon: Horizon,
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
) -> Result:
    """Play each policy against the environment, `runs` times for `horizon` rounds.

    Args:
        environment: One for all runs, or a function that draws each run's from a generator.
        policies: A mapping from labels to policies, a list (labelled by class name), or one.
        seed: Fixes every number of the result, however and beside whatever it is computed.
        delay: How many more choices are made before a result is told: a number, a list of equally
            likely ones, or a function `(rng)` or `(rng, size)` that draws them.
        batch: Results are told only after every `batch` rounds.
        record: Functions of a policy's state, by name, whose values are kept at each checkpoint.
            In place of a function, a mapping from labels to functions serves some policies only.
        jobs: Threads to use. The default is one for each core.
        executor: A Dask client or a `concurrent.futures.Executor`, to use instead of threads.
        out: A folder in which runs are kept as they end. Those already there are not run again.
        checkpoints: The rounds at which regret is recorded; the horizon is always one. The default
            is 100 evenly spaced rounds and ten for each power of ten.
        progress: Whether to show a bar on standard error. By default only a terminal gets one.
        compiled: False runs the same code in the interpreter, slowly, for a debugger.

    Examples:
        >>> coins = finite.Bandit([0.5, 0.4], ma.Bernoulli())
        >>> result = ma.simulate(coins, [finite.UCB(), finite.Thompson()], horizon=1000, runs=5)
        >>> result.summary()["policy"].tolist()
        ['UCB', 'Thompson']
    """
    options = Options(runs, seed, jobs, executor, out, checkpoints, progress, compiled, record)
    lateness = Lateness.of(delay, batch)
    comparison = Comparison(
        environment, labelled(policies, environment), horizon, lateness, options
    )
    play([comparison], options)
    result: Result = conclude([comparison], comparison.result(), options)
    return result


@dataclasses.dataclass(frozen=True)
class Options:
    runs: int
    seed: int
    jobs: int | None
    executor: Executor | None
    out: Folder | None
    checkpoints: Any
    progress: bool | None
    compiled: bool
    record: Record | None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs > MAX_JOBS:
            raise InputError(f"jobs = {self.jobs}: the limit is {MAX_JOBS}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a Dask client or a concurrent.futures.Executor")
        if self.out is not None:
            require_result_folder(Path(self.out))


class Comparison:
    """Several policies on one problem, checked and ready to play."""

    def __init__(
        self,
        problem: Any,
        policies: dict[str, Any],
        horizon: int,
        lateness: Lateness,
        options: Options,
        peers: int = 1,
    ) -> None:
        """`peers` is the number of such comparisons in the whole result."""
        self._problem, self._seed, self._lateness = problem, options.seed, lateness
        refresh_jitted((problem, policies, options.record))
        self._environment, task = instance(
            problem, horizon, instance_stream(options.seed).at_run(0)
        )
        self._rounds = rounds = _rounds(horizon, options.checkpoints)
        self._kinds = kinds = tuple(attribute(self._environment, Environment, "regret_kinds"))
        curves, width = peers * len(policies), len(kinds) + len(options.record or ())
        if curves * options.runs * len(rounds) * width > MAX_ENTRIES:
            raise InputError(
                f"{curves:,} curves x {options.runs:,} runs x {len(rounds):,} "
                f"checkpoints x {width} quantities is more than the limit of "
                f"{MAX_ENTRIES:,} numbers in a result; ask for fewer runs or checkpoints"
            )
        samples = max(1, min(_PLAYS_SAMPLED, _PLAYS_SAMPLED_IN_ALL // curves))
        most_arms = MAX_COUNTS // (curves * options.runs)
        terms = Terms(rounds, options.seed, options.compiled, lateness, {}, samples, most_arms)
        recipes = {
            label: Recipe(
                policies[label], problem, kinds, dataclasses.replace(terms, probes=probes)
            )
            for label, probes in probes_by_label(options.record, policies).items()
        }
        # Keys are taken first: starting a plain policy or environment may change it.
        saved = recipes if options.out is not None else {}
        keys = {label: each.key(self._environment, task) for label, each in saved.items()}
        self.series: dict[str, Series] = {}
        bounds: dict[str | None, Any] = {}
        for label, recipe in recipes.items():
            with located(name := f"policy {label!r}"):
                first = Match(recipe.policy, self._environment, task, recipe.terms)
            self.series[label] = Series(name, recipe, first, options.runs, keys.get(label))
            # The upper bounds are proved for results that come at once.
            if not lateness:
                bounds[label] = attribute(first.policy, Policy, "regret_bound")(task, rounds)
        bounds[None] = attribute(self._environment, Environment, "lower_bound")(rounds)
        # A bound on the first instance says nothing of the mean over many.
        self._bounds = (
            {} if is_random(problem) else {k: b for k, b in bounds.items() if b is not None}
        )

    def result(self) -> Result | None:
        """Of the policies that did not fail."""
        kept = {label: series for label, series in self.series.items() if series.failure is None}
        if not kept:
            return None
        for series in kept.values():
            read_only(series.runs.regret)
        return Result(
            rounds=self._rounds,
            kinds=self._kinds,
            undefined_kinds=dict(attribute(self._environment, Environment, "undefined_kinds")),
            by_label={label: series.runs for label, series in kept.items()},
            policies={label: series.policy for label, series in kept.items()},
            keys={label: series.key for label, series in kept.items() if series.key},
            bounds={key: bound for key, bound in self._bounds.items() if key in (None, *kept)},
            environment=describe(self._problem),
            seed=self._seed,
            lateness=self._lateness.settings,
            stage=functools.cache(functools.partial(_stage, self._environment)),
        )


def _stage(environment: Any) -> dict[str, Any]:
    """Plain data over which the plays are drawn."""
    space = environment.space
    stage = {"family": space.family, "names": getattr(space, "names", None)}
    stage["count"] = len(space) if hasattr(space, "__len__") else None
    if hasattr(environment, "landscape"):
        stage["landscape"] = environment.landscape()
    return stage


def _describe(archive: Archive, series: Series) -> None:
    made, terms = series.recipe, series.recipe.terms
    about = {"environment": describe(made.environment), "policy": describe(series.policy)}
    about |= {"seed": terms.seed, **terms.lateness.settings}
    archive.describe(str(series.key), about, terms.checkpoints, made.kinds, series.runs.quantities)


def play(comparisons: Sequence[Comparison], options: Options) -> None:
    all_series = [series for each in comparisons for series in each.series.values()]
    with ExitStack() as stack:
        archive = None
        if options.out is not None:
            archive = stack.enter_context(opened_archive(Path(options.out), create=True))
            with archive.transaction():
                for series in all_series:
                    _describe(archive, series)
            for series in all_series:
                archive.fill(series.key, series.runs, counted_only=series.counts_arms)
        total = sum(series.horizon * len(series.runs.missing()) for series in all_series)
        show = stack.enter_context(progress_bar(total, options.progress, "Simulating"))
        if options.executor is None:
            work = play_on_threads(all_series, options.jobs or usable_cores())
        else:
            work = play_on_executor(all_series, options.executor)
        for played, finished in stack.enter_context(closing(work)):
            show(played)
            if archive and finished:
                with archive.transaction():
                    archive.add((each.key, each.runs.outcome(run)) for each, run in finished)


def conclude(comparisons: Sequence[Comparison], result: Presented | None, options: Options) -> Any:
    """Return the result, or raise with it if some policies failed."""
    if result is not None and options.out is not None:
        keep_latest(result, Path(options.out))
    failures = [s.failure for each in comparisons for s in each.series.values() if s.failure]
    if failures:
        message = "; ".join(map(str, failures[:3]))
        more = f"; and {len(failures) - 3} more" if len(failures) > 3 else ""
        raise SimulationError(message + more, result) from failures[0].__cause__
    return result


def _rounds(horizon: int, checkpoints: Any) -> Integers:
    if checkpoints is None:
        even = np.linspace(0, horizon, 101)
        geometric = 10 ** (np.arange(10 * np.log10(horizon)) / 10)
        rounds = np.maximum(np.concatenate([even, geometric]).round(), 1)
    else:
        rounds = as_finite(checkpoints, "checkpoints", 1)
        wrong = rounds[(rounds < 1) | (rounds > horizon) | (rounds % 1 != 0)]
        if len(wrong):
            raise InputError(f"checkpoint {wrong[0]:g} is not a round from 1 to {horizon:,}")
    return read_only(np.union1d(rounds, [horizon]).astype(np.int64))


def numbered(labels: Iterable[str]) -> list[str]:
    """Default labels made distinct: RUCB, RUCB 2, ..."""
    uses: Counter[str] = Counter()
    distinct = []
    for label in labels:
        uses[label] += 1
        distinct.append(label if uses[label] == 1 else f"{label} {uses[label]}")
    return distinct


def labelled(policies: Any, environment: Any) -> dict[str, Any]:
    if isinstance(policies, Mapping):
        by_label = dict(zip(as_names(policies), policies.values(), strict=True))
    else:
        # A state in the compiled style is a tuple, and may be its own policy.
        is_one = hasattr(policies, "start") or isinstance(policies, str)
        listed = list(policies) if isinstance(policies, Iterable) and not is_one else [policies]
        listed = [suited(each, getattr(environment, "space", None)) for each in listed]
        labels = numbered(getattr(each, "__name__", type(each).__name__) for each in listed)
        by_label = dict(zip(labels, listed, strict=True))
    if not by_label:
        raise InputError("policies is empty; give at least one")
    return by_label
