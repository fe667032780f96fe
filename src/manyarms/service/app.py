"""The application: its routes, its pages, and which status each error gets."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from manyarms import __version__
from manyarms.core.errors import Conflict, InputError, StorageError, UnknownTicket
from manyarms.service import reading, voting, writing
from manyarms.service.access import Gate, Refusal, refusal, reply
from manyarms.service.hosting import Hosted
from manyarms.study.assessment import NoResults

_PAGES = Path(__file__).parent / "pages"
# Windows' registry may name other types, and a browser then refuses to run or apply the file.
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATUSES = {UnknownTicket: 404, Conflict: 409, NoResults: 409, InputError: 422, StorageError: 503}
_SWEEPS_IN_A_PATIENCE = 10


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return refusal(error.status, error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    if isinstance(error, HTTPException):
        status = 422 if error.status_code == 400 else error.status_code
        return reply({"error": error.detail}, status, error.headers)
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    # A voter is not told where the study is kept, or what is in it.
    if status in (422, 503) and "/ballots" in request.scope["path"]:
        return refusal(status, "the study cannot take this now")
    return refusal(status, error)


async def _sweep(host: Hosted) -> None:
    """Closes the ballots of tabs that were closed."""
    while True:
        with suppress(StorageError, InputError):
            await host.call(host.box.expire)
        await asyncio.sleep(host.box.patience / _SWEEPS_IN_A_PATIENCE)


def application(studies: Mapping[str, Hosted], owner: str) -> Gate:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        sweeps = [
            asyncio.create_task(_sweep(host)) for host in studies.values() if host.voting_token
        ]
        yield
        for sweep in sweeps:
            sweep.cancel()
        for host in studies.values():
            host.close()

    app = FastAPI(
        title="manyarms",
        version=__version__,
        docs_url=None,  # its page would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.studies = studies
    for ending, media_type in _PAGE_TYPES.items():
        mimetypes.add_type(media_type, ending)
    for router in (writing.router, voting.router, reading.router):
        app.include_router(router)
    for kind in (Refusal, RequestValidationError, HTTPException, InputError, StorageError):
        app.add_exception_handler(kind, _refused)
    # The pages hold no data. Their token comes after a # in the link, which is never sent.
    app.add_route("/", lambda request: FileResponse(_PAGES / "owner.html"), include_in_schema=False)
    app.add_route(
        "/vote", lambda request: FileResponse(_PAGES / "vote.html"), include_in_schema=False
    )
    app.mount("/pages", StaticFiles(directory=_PAGES))
    document: dict[str, Any] = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    tokens = {name: host.voting_token for name, host in studies.items() if host.voting_token}
    return Gate(app, owner, tokens)
