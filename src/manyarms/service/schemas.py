"""The bodies of requests and replies, from which the OpenAPI document is made."""

from typing import Annotated, Any, Literal, Self

from fastapi import Header
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from manyarms.io.files import DEFAULT_ENCODING
from manyarms.study.log.transaction import MAX_KEY

MAX_BATCH = 1_000
KEY, _KEY_MEANING = "Idempotency-Key", "A request that is repeated with the same key counts once."

Id = Annotated[int, Field(description="A ticket's id, or a result's.", gt=-(2**53), lt=2**53)]
Value = Annotated[float | bool | None, Field(description="The feedback, or the first's score.")]
Name = str | int
Tags = dict[str, str | int | float | bool | None] | None
Voter = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]+$")]
Key = Annotated[str | None, Header(alias=KEY, max_length=MAX_KEY, description=_KEY_MEANING)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @classmethod
    def read(cls, text: bytes) -> Self:
        try:
            return cls.model_validate_json(text or b"{}")
        except ValidationError as error:
            first = error.errors()[0]
            raise RequestValidationError([first | {"loc": ("body", *first["loc"])}]) from None


def described(body: type[Body], takes_key: bool) -> dict[str, Any]:
    """For the document, what an endpoint reads for itself."""
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    text = {"type": "string", "maxLength": MAX_KEY}
    key = {"name": KEY, "in": "header", "description": _KEY_MEANING, "schema": text}
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "parameters": [name, key][: 1 + takes_key],
        "requestBody": {"required": True, "content": content},
    }


class Ask(Body):
    context: Any = None
    available: list[Name] | None = None
    tags: Tags = None


class AskMany(Ask):
    count: Annotated[int, Field(ge=1, le=MAX_BATCH)]
    distinct: bool = False


class Which(Body):
    id: Id


class Amend(Which):
    value: Value = None
    winner: Any = None


class Tell(Amend):
    tags: Tags = None
    late: Annotated[bool, Field(description="Even if it was cancelled or has expired.")] = False


class Fail(Which):
    reason: str = ""


class Expire(Body):
    older_than: Annotated[float, Field(ge=0, description="Seconds.")]
    value: Value = None
    tagged: Annotated[str | None, Field(description="Only tickets with a tag of this name.")] = None


class Observe(Body):
    action: Any = None
    cells: Annotated[
        list[str] | None, Field(description="In place of action: its cells, as in an export.")
    ] = None
    value: Value = None
    winner: Any = None
    context: Any = None
    tags: Tags = None


class File(Body):
    name: Annotated[
        str, Field(pattern=r"^\w[\w .-]*$", max_length=60, description="Its ending is its format.")
    ]
    base64: str


class ObserveMany(Body):
    results: Annotated[
        Annotated[list[Observe], Tag("list")] | Annotated[File, Tag("file")],
        Discriminator(lambda given: "file" if isinstance(given, dict) else "list"),
    ]
    encoding: str = DEFAULT_ENCODING
    columns: dict[str, str | list[str]] | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None


class Add(Body):
    name: Any = Field(description="A name, or whatever else `Study.add` takes.")
    features: list[float] | None = None


class Retire(Body):
    names: Name | list[Name]


class BallotRequest(Body):
    voter: Voter


class Answer(BallotRequest):
    seal: str
    choice: Literal["first", "second", "tie", "skip", "undo"]
    again: Annotated[bool, Field(description="The ballot's earlier vote was undone.")] = False


class Error(BaseModel):
    error: str


class Done(BaseModel):
    id: int


class Counted(BaseModel):
    count: int


class Observed(Counted):
    notes: list[str] = Field([], description="What was left out of a file, skipped or changed.")


class Members(BaseModel):
    names: list[str]


class Ticket(Done):
    action: Any
    probability: float | None
    context: Any = None
    tags: Tags = None
    conditions: dict[str, Any] | None = None


class Verdict(BaseModel):
    """A number that is not finite is null."""

    model_config = ConfigDict(extra="allow")

    action: Any
    actions: list[Any]
    estimate: float | None
    interval: Annotated[list[float | None], Field(min_length=2, max_length=2)]
    confidence: float
    results: int
    decided: bool
    remaining: int | None
    remaining_range: list[int | None] | None
    overall: float | None = Field(description="After a drift, the mean over the whole study.")
    is_rate: bool = Field(
        description="Whether results are 0 or 1, so that the estimate is a share."
    )
    notes: list[str]
    ranges: dict[str, list[Any]] = Field(
        description="On a box, each axis's near-best values: low and high, or the choices."
    )
    summary: str


class Overview(BaseModel):
    name: str
    id: str
    family: str
    space: str
    policy: str
    goal: str
    results: int
    open_tickets: int
    columns: list[str] = Field(description="Those of an action in a table.")
    has_context: bool
    names: list[str] = Field(description="Of the first thousand arms or items.")
    voting_token: str | None


class Side(BaseModel):
    kind: Literal["text", "image", "audio", "video", "parameters"]
    text: str | None = None
    parameters: dict[str, Any] | None = None


class Decided(BaseModel):
    decided: bool


class Ballot(Done, Decided):
    seal: str
    input: str | None
    sides: list[Side]


Rows = list[dict[str, Any]]
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": words}
    for status, words in {
        401: "No token, or a wrong one.",
        404: "No such study or ticket.",
        409: "The study holds something else for this ticket, row or key, or has no results yet.",
        413: "The body is too large.",
        422: "The request is not valid.",
        429: "Too many requests, or too many open tickets.",
        503: "The store cannot be reached or written.",
    }.items()
}


def download(*kinds: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {kind: {} for kind in kinds}}}
