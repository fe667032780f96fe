"""The endpoints that a voting link may call. None of them tells a name or a standing."""

from typing import Annotated

from fastapi import APIRouter, Header, Path, Request, Response
from fastapi.responses import FileResponse

from manyarms.service import schemas
from manyarms.service.access import reply
from manyarms.service.hosting import hosted

router = APIRouter(
    prefix="/api/studies/{name}/ballots", responses=schemas.REFUSALS, tags=["Voting"]
)


@router.post("", response_model=schemas.Ballot)
async def issue(
    request: Request, name: str, body: schemas.BallotRequest, key: schemas.Key = None
) -> Response:
    """A pair to vote on."""
    host = hosted(request, name)
    host.box.admit(body.voter)
    return reply(await host.call(host.box.issue, body.voter, key))


@router.post("/{ballot}", response_model=schemas.Decided)
async def answer(request: Request, name: str, ballot: int, body: schemas.Answer) -> Response:
    """Vote, skip, or undo the vote."""
    host = hosted(request, name)
    host.box.admit(body.voter)
    decided = await host.call(host.box.answer, ballot, body.seal, body.choice, body.again)
    return reply({"decided": decided})


@router.get("/{ballot}/{side}", response_class=Response, responses=schemas.download("*/*"))
async def file(
    request: Request,
    name: str,
    ballot: int,
    side: Annotated[int, Path(ge=0, le=1)],
    seal: Annotated[str, Header()],
) -> Response:
    """One side's image, sound or video, without its file's name."""
    host = hosted(request, name)
    path = await host.call(host.box.file, ballot, side, seal)
    return FileResponse(path, headers={"Content-Disposition": "attachment"})
