"""Linear, continuous-armed and dueling bandits on a compiled engine."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manyarms import continuous, dueling, finite, linear
    from manyarms.analysis.verdict import Verdict
    from manyarms.core.errors import Conflict, InputError, StorageError, UnknownTicket
    from manyarms.core.jit.compilation import compiled
    from manyarms.core.noise import Bernoulli, Gaussian, Rademacher, StudentT, Uniform
    from manyarms.core.protocol import Environment, Instances, Policy, Task
    from manyarms.core.settings import settings
    from manyarms.core.wrapper import Inner, Wrapper
    from manyarms.evaluation.evaluate import Evaluation, evaluate
    from manyarms.ranking.rank import Ranking, rank
    from manyarms.ranking.votes.options import VoteOptions
    from manyarms.ranking.votes.reading import read_votes
    from manyarms.service.server import serve
    from manyarms.simulation.experiment import Experiment
    from manyarms.simulation.loading import load
    from manyarms.simulation.results.result import Result
    from manyarms.simulation.simulate import SimulationError, simulate
    from manyarms.simulation.sweeps import Sweep, sweep
    from manyarms.study.log.events import Ticket
    from manyarms.study.study import Study

__version__ = "0.1.0"

__all__ = [
    "Bernoulli",
    "Conflict",
    "Environment",
    "Evaluation",
    "Experiment",
    "Gaussian",
    "Inner",
    "InputError",
    "Instances",
    "Policy",
    "Rademacher",
    "Ranking",
    "Result",
    "SimulationError",
    "StorageError",
    "StudentT",
    "Study",
    "Sweep",
    "Task",
    "Ticket",
    "Uniform",
    "UnknownTicket",
    "Verdict",
    "VoteOptions",
    "Wrapper",
    "compiled",
    "continuous",
    "dueling",
    "evaluate",
    "finite",
    "linear",
    "load",
    "rank",
    "read_votes",
    "serve",
    "settings",
    "simulate",
    "sweep",
]

# Names load on first use, so that `manyarms --help` never waits for NumPy or Numba.
_HOMES = {
    "core.jit.compilation": ["compiled"],
    "core.errors": ["Conflict", "InputError", "StorageError", "UnknownTicket"],
    "core.noise": ["Bernoulli", "Gaussian", "Rademacher", "StudentT", "Uniform"],
    "core.protocol": ["Environment", "Instances", "Policy", "Task"],
    "core.settings": ["settings"],
    "core.wrapper": ["Inner", "Wrapper"],
    "evaluation.evaluate": ["Evaluation", "evaluate"],
    "ranking.votes.options": ["VoteOptions"],
    "ranking.votes.reading": ["read_votes"],
    "ranking.rank": ["Ranking", "rank"],
    "simulation.experiment": ["Experiment"],
    "simulation.results.result": ["Result"],
    "simulation.simulate": ["SimulationError", "simulate"],
    "simulation.sweeps": ["Sweep", "sweep"],
    "service.server": ["serve"],
    "study.log.events": ["Ticket"],
    "study.study": ["Study"],
    "analysis.base": ["Verdict"],
    "simulation.loading": ["load"],
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'manyarms' has no attribute {name!r}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"manyarms.{home}"), name)
        return import_module(f"manyarms.{name}")
