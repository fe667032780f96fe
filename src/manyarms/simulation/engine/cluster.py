"""Spreads runs over the workers of an executor, such as a Dask cluster."""

import math
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Annotated, Any, Protocol

from manyarms.core.annotations import UNCHECKED
from manyarms.core.errors import InputError, missing_extra
from manyarms.core.jit.fingerprint import SOURCE_DIGEST
from manyarms.core.jit.native import cloudpickle
from manyarms.simulation.engine.outcomes import Outcome
from manyarms.simulation.engine.series import Runner, Series
from manyarms.simulation.engine.threads import POLL_SECONDS, Finished, Progress

# Enough to share the work out evenly, and few enough that scheduling them costs little.
_TASKS, _TASKS_PER_THREAD = 200, 20
_BYTES_SENT = 2**30
_CONNECT_SECONDS = 10

_on_this_thread = threading.local()


class _Submits(Protocol):
    @property
    def submit(self) -> Callable[..., object]: ...


Executor = Annotated[_Submits, UNCHECKED]
"""A Dask client or a `concurrent.futures.Executor`."""


def play_batch(digest: str, packed: bytes, runs: list[int]) -> tuple[list[Outcome], str | None]:
    """On a worker: the outcomes, and what went wrong if they stop short."""
    if digest != SOURCE_DIGEST:
        return [], "a worker has another version of manyarms, which would give other numbers"
    outcomes: list[Outcome] = []
    try:
        # The last recipe is kept, so that a user's code is not compiled again for each batch.
        if getattr(_on_this_thread, "packed", None) != packed:
            _on_this_thread.runner = Runner(cloudpickle.loads(packed), None, lambda rounds: None)
            _on_this_thread.packed = packed
        outcomes.extend(_on_this_thread.runner.play(runs, threading.Event()))
    except InputError as error:
        return outcomes, str(error)
    return outcomes, None


def _packed(series: Series) -> bytes:
    try:
        packed: bytes = cloudpickle.dumps(series.recipe)
    except Exception as error:
        raise InputError(f"{series.name} cannot be sent to the workers: {error}") from error
    return packed


def play_on_executor(all_series: Sequence[Series], executor: Any) -> Progress:
    most_tasks = _TASKS
    if hasattr(executor, "get_executor"):
        most_tasks = max(_TASKS, _TASKS_PER_THREAD * sum(executor.nthreads().values()))
        executor = executor.get_executor(pure=False)
    work = [(series, _packed(series), series.runs.missing()) for series in all_series]
    done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    pending: dict[Future[Any], tuple[Series, int]] = {}
    played = 0
    try:
        for series, packed, runs in work:
            tasks = max(1, min(most_tasks, _BYTES_SENT // len(packed)) // len(work))
            size = max(1, math.ceil(len(runs) / tasks))
            for first in range(0, len(runs), size):
                future = executor.submit(
                    play_batch, SOURCE_DIGEST, packed, runs[first : first + size]
                )
                pending[future] = series, runs[first]
                future.add_done_callback(done.put)
        while pending:
            finished: Finished = []
            for future in _ready(done):
                series, first = pending.pop(future)
                for outcome in _outcomes(future, series, first):
                    series.runs.add(outcome)
                    finished.append((series, outcome.run))
                    played += series.horizon
            yield played, finished
    finally:
        for future in pending:
            future.cancel()


def _ready(done: queue.SimpleQueue[Future[Any]]) -> list[Future[Any]]:
    try:
        return [done.get(timeout=POLL_SECONDS), *(done.get() for _ in range(done.qsize()))]
    except queue.Empty:
        return []


def _outcomes(future: Future[Any], series: Series, first: int) -> list[Outcome]:
    outcomes: list[Outcome]
    try:
        outcomes, failure = future.result()
    except Exception as error:
        place = f"seed {series.recipe.terms.seed}, from run {first}"
        outcomes, failure = [], f"{place}: the worker failed: {type(error).__name__}: {error}"
    if failure is not None:
        series.fail(InputError(failure))
    return outcomes


@contextmanager
def dask_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("a scheduler", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
