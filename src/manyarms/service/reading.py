"""The endpoints that tell the owner how a study stands."""

import json
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from manyarms.core.errors import InputError
from manyarms.core.text import records
from manyarms.service import schemas
from manyarms.service.access import reply
from manyarms.service.hosting import Hosted, hosted
from manyarms.study.kinds import codec_of
from manyarms.study.study import Study
from manyarms.study.tables.shown import Shown

router = APIRouter(prefix="/api/studies", responses=schemas.REFUSALS, tags=["Standing"])

Last = Annotated[int | None, Query(ge=1, le=10**9, description="Only so many of the latest.")]
_NAMES_LISTED = 1_000
_BYTES = "application/octet-stream"
# Matplotlib is not safe on several threads at once.
_drawing = threading.Lock()


def _overview(host: Hosted) -> dict[str, Any]:
    study, codec = host.study, codec_of(host.study.space)
    return {
        "name": study.name,
        "id": study.id,
        "family": codec.space.family,
        "space": str(codec.space),
        "policy": type(study.policy).__name__,
        "goal": study.goal,
        "results": study.result_count,
        "open_tickets": len(study.pending()),
        "columns": codec.columns,
        "has_context": codec.has_context,
        "names": list(codec.space.names or ())[:_NAMES_LISTED],
        "voting_token": host.voting_token,
    }


async def _computed(request: Request, name: str, work: Callable[[Study], Any]) -> Response:
    """Even the encoding is done off the thread that serves every study."""
    host = hosted(request, name)
    return await host.call(lambda: reply(work(host.study)))


@router.get("", response_model=list[str])
async def studies(request: Request) -> Response:
    """The names of the studies that are served."""
    return reply(list(request.app.state.studies))


@router.get("/{name}", response_model=schemas.Overview)
async def overview(request: Request, name: str) -> Response:
    host = hosted(request, name)
    return reply(await host.call(_overview, host))


@router.get("/{name}/recommend", response_model=schemas.Verdict)
async def recommend(
    request: Request,
    name: str,
    confidence: float = 0.95,
    tolerance: float | None = None,
    top: int | None = None,
    context: Annotated[str | None, Query(description="A context, as JSON.")] = None,
) -> Response:
    """The verdict."""
    try:
        given = None if context is None else json.loads(context)
    except (ValueError, RecursionError):
        raise InputError("context is not valid JSON") from None
    return await _computed(
        request, name, lambda study: study.recommend(confidence, tolerance, top, given).to_dict()
    )


@router.get("/{name}/status", response_model=schemas.Rows)
async def status(request: Request, name: str, by: str | None = None) -> Response:
    """The evidence, as the rows of a table."""
    return await _computed(request, name, lambda study: records(study.status(by)))


@router.get("/{name}/progress", response_model=schemas.Rows)
async def progress(request: Request, name: str) -> Response:
    """The mean and the best result after each fifth of the study."""
    return await _computed(request, name, lambda study: records(study.progress()))


@router.get("/{name}/pending", response_model=list[schemas.Ticket])
async def pending(
    request: Request,
    name: str,
    last: Last = None,
    rounded: Annotated[bool, Query(description="With the digits that a sheet shows.")] = False,
) -> Response:
    """The open tickets, oldest first."""

    def listed(study: Study) -> list[dict[str, Any]]:
        tickets = study.pending()[-(last or 0) :]
        if rounded:
            shown = Shown(codec_of(study.space))
            tickets = [each._replace(action=shown.action(each.action)) for each in tickets]
        return [each._asdict() for each in tickets]

    return await _computed(request, name, listed)


@router.get("/{name}/history", response_model=schemas.Rows)
async def history(request: Request, name: str, last: Last = None) -> Response:
    """The standing results, oldest first."""
    return await _computed(request, name, lambda study: records(study.history(last)))


@router.get("/{name}/failures", response_model=schemas.Rows)
async def failures(request: Request, name: str, last: Last = None) -> Response:
    """The trials that failed, oldest first, with their conditions and reasons."""
    return await _computed(request, name, lambda study: records(study.failures(last)))


def drawn(study: Study) -> bytes:
    from manyarms.report.figures import png_bytes

    study.status()  # the fit is made before others must wait
    with _drawing:
        return png_bytes(study.plot())


@router.get("/{name}/plot", response_class=Response, responses=schemas.download("image/png"))
async def plot(request: Request, name: str) -> Response:
    """The status as a picture."""
    host = hosted(request, name)
    return Response(await host.call(drawn, host.study), media_type="image/png")


def _written(write: Callable[[Path], None], name: str, kind: str) -> Response:
    with tempfile.TemporaryDirectory(prefix="manyarms-") as folder:
        write(path := Path(folder, name))
        attached = {"Content-Disposition": f"attachment; filename={name}"}
        return Response(path.read_bytes(), headers=attached, media_type=kind)


@router.get(
    "/{name}/export", response_class=Response, responses=schemas.download("text/csv", _BYTES)
)
async def export(
    request: Request,
    name: str,
    format: Literal["csv", "tsv", "xlsx", "parquet", "json", "jsonl"] = "csv",
) -> Response:
    """Every standing result and every failed trial."""
    host = hosted(request, name)
    kind = "text/csv" if format == "csv" else _BYTES
    return await host.call(_written, host.study.export, f"results.{format}", kind)


@router.get(
    "/{name}/backup", response_class=Response, responses=schemas.download("application/vnd.sqlite3")
)
async def backup(request: Request, name: str) -> Response:
    """The whole study, as a file."""
    host = hosted(request, name)
    return await host.call(_written, host.study.backup, "study.db", "application/vnd.sqlite3")
