"""The endpoints that change a study."""

import base64
import tempfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from manyarms.core.errors import InputError, located
from manyarms.service import schemas
from manyarms.service.access import reply
from manyarms.service.hosting import hosted
from manyarms.service.schemas import Key
from manyarms.study.kinds import codec_of
from manyarms.study.log.events import Row
from manyarms.study.log.tags import checked_tags
from manyarms.study.log.transaction import Taken
from manyarms.study.study import Study
from manyarms.study.tables.imports import Reading
from manyarms.study.tables.intake import taken_with_notes

router = APIRouter(prefix="/api/studies/{name}", responses=schemas.REFUSALS, tags=["Tickets"])


# FastAPI's reading of arguments costs as much as the rest of a request, so two read their own.
@router.post(
    "/ask", response_model=schemas.Ticket, openapi_extra=schemas.described(schemas.Ask, True)
)
async def ask(request: Request) -> Response:
    """Open a ticket for the next thing to try."""
    host, key = hosted(request, request.path_params["name"]), request.headers.get(schemas.KEY)
    body = schemas.Ask.read(await request.body())
    return reply((await host.writer.ask(body.context, body.available, body.tags, key))._asdict())


@router.post(
    "/tell", response_model=schemas.Done, openapi_extra=schemas.described(schemas.Tell, False)
)
async def tell(request: Request) -> Response:
    """Give a ticket's result. The same result again does nothing."""
    host, body = (
        hosted(request, request.path_params["name"]),
        schemas.Tell.read(await request.body()),
    )
    await host.writer.tell(body.id, body.value, body.winner, body.tags, body.late)
    return reply({"id": body.id})


@router.post("/ask_many", response_model=list[schemas.Ticket])
async def ask_many(request: Request, name: str, body: schemas.AskMany, key: Key = None) -> Response:
    """Open several tickets at once."""
    host = hosted(request, name)
    tickets = await host.call(host.study.ask_many, **dict(body), key=key)
    return reply([ticket._asdict() for ticket in tickets])


@router.post("/cancel", response_model=schemas.Done)
async def cancel(request: Request, name: str, body: schemas.Which) -> Response:
    """Close a ticket, as if it had never been asked for."""
    host = hosted(request, name)
    await host.call(host.study.cancel, body.id)
    return reply({"id": body.id})


@router.post("/fail", response_model=schemas.Done)
async def fail(request: Request, name: str, body: schemas.Fail) -> Response:
    """Say that the action could not be evaluated."""
    host = hosted(request, name)
    await host.call(host.study.fail, body.id, body.reason)
    return reply({"id": body.id})


@router.post("/amend", response_model=schemas.Done)
async def amend(request: Request, name: str, body: schemas.Amend) -> Response:
    """Replace a result."""
    host = hosted(request, name)
    await host.call(host.study.amend, body.id, body.value, winner=body.winner)
    return reply({"id": body.id})


@router.post("/retract", response_model=schemas.Done)
async def retract(request: Request, name: str, body: schemas.Which) -> Response:
    """Withdraw a result."""
    host = hosted(request, name)
    await host.call(host.study.retract, body.id)
    return reply({"id": body.id})


@router.post("/expire", response_model=schemas.Counted)
async def expire(request: Request, name: str, body: schemas.Expire) -> Response:
    """Close the tickets that have been open too long."""
    host = hosted(request, name)
    return reply({"count": await host.call(host.study.expire, **dict(body))})


def _action(study: Study, body: schemas.Observe) -> Any:
    if body.cells is None:
        return body.action
    codec = codec_of(study.space)
    if body.action is not None or len(body.cells) != len(codec.columns):
        raise InputError(f"give either action, or cells for {', '.join(codec.columns)}")
    return codec.from_cells(list(body.cells))


@router.post("/observe", response_model=schemas.Done)
async def observe(request: Request, name: str, body: schemas.Observe, key: Key = None) -> Response:
    """Give a result that nobody asked for."""
    host = hosted(request, name)
    action = body.action if body.cells is None else await host.call(_action, host.study, body)
    rest = body.value, body.winner, body.context, body.tags, key
    return reply({"id": await host.writer.observe(action, *rest)})


def _rows(study: Study, results: list[schemas.Observe]) -> list[Row]:
    codec, rows = codec_of(study.space), []
    for place, each in enumerate(results):
        with located(f"results[{place}]"):
            result = codec.result(_action(study, each), each.value, each.winner, each.context)
            rows.append(Row(*result, checked_tags(each.tags, codec)))
    return rows


def _take_file(
    study: Study, file: schemas.File, body: schemas.ObserveMany, key: str | None
) -> tuple[Taken, list[str]]:
    try:
        data = base64.b64decode(file.base64, validate=True)
    except ValueError:
        raise InputError("results.base64 is not valid base64") from None
    with tempfile.TemporaryDirectory(prefix="manyarms-") as folder:
        (path := Path(folder, file.name)).write_bytes(data)
        reading = Reading(
            body.encoding, body.columns, body.separator, body.decimal, body.date_format
        )
        try:
            return taken_with_notes(study._journal, path, reading, key)
        except InputError as error:
            raise type(error)(str(error).replace(str(path), file.name)) from None


@router.post("/observe_many", response_model=schemas.Observed)
async def observe_many(
    request: Request, name: str, body: schemas.ObserveMany, key: Key = None
) -> Response:
    """Give several such results, or a file of them, all or none. It counts those that were new."""
    host = hosted(request, name)
    if isinstance(body.results, schemas.File):
        taken, notes = await host.call(_take_file, host.study, body.results, body, key)
        return reply({"count": taken.told + taken.observed, "notes": notes})
    if body.columns:
        raise InputError("columns is for a file, and results is a list")
    taken = await host.writer.observe_many(await host.call(_rows, host.study, body.results), key)
    return reply({"count": taken.observed})


@router.post("/add", response_model=schemas.Members)
async def add(request: Request, name: str, body: schemas.Add) -> Response:
    """Add an arm or items, or bring back retired ones."""
    host = hosted(request, name)
    await host.call(host.study.add, body.name, body.features)
    names = body.name if isinstance(body.name, list | dict) else [body.name]
    return reply({"names": list(map(str, names))})


@router.post("/retire", response_model=schemas.Members)
async def retire(request: Request, name: str, body: schemas.Retire) -> Response:
    """Stop asking for some arms or items. Their results still count."""
    host = hosted(request, name)
    await host.call(host.study.retire, body.names)
    names = body.names if isinstance(body.names, list) else [body.names]
    return reply({"names": list(map(str, names))})
