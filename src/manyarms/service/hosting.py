"""The served studies, each with threads of its own, so that a slow one holds up no other."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from starlette.requests import Request

from manyarms.core.errors import InputError, unknown
from manyarms.service.access import Refusal, derived
from manyarms.service.ballots import BallotBox
from manyarms.study.awaitable import AsyncWriter
from manyarms.study.kinds import codec_of
from manyarms.study.study import Study

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

_THREADS = 8


class Hosted:
    def __init__(self, study: Study, owner: str, patience: float) -> None:
        self.study, self._threads = study, ThreadPoolExecutor(_THREADS, "manyarms-study")
        self.writer = AsyncWriter(study, self._threads)
        self.voting_token: str | None = None
        self._box: BallotBox | None = None
        if codec_of(study.space).is_duel:
            self.voting_token = derived(owner, f"vote {study.id}")
            self._box = BallotBox(study, derived(owner, f"ballots {study.id}"), patience)

    @property
    def box(self) -> BallotBox:
        if self._box is None:
            raise Refusal(404, "only a study of duels has ballots")
        return self._box

    def call(
        self,
        work: Callable[Arguments, Outcome],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> asyncio.Future[Outcome]:
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._threads, partial(work, *args, **kwargs))

    def close(self) -> None:
        self._threads.shutdown()
        self.study.close()


def host_all(studies: Iterable[Study], owner: str, patience: float) -> dict[str, Hosted]:
    hosted: dict[str, Hosted] = {}
    for study in studies:
        if study.name in hosted:
            raise InputError(f"two of the studies are called {study.name!r}; rename one")
        hosted[study.name] = Hosted(study, owner, patience)
    return hosted


def hosted(request: Request, name: str) -> Hosted:
    studies: dict[str, Hosted] = request.app.state.studies
    if name not in studies:
        raise Refusal(404, str(unknown("study", name[:200], studies)))
    return studies[name]
