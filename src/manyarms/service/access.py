"""Who may call, how often and with how much. It runs before anything is parsed."""

import hashlib
import hmac
import json
import time
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**20
OWNER_RATE, LINK_RATE = 20_000, 200
_BURST_SECONDS = 3
# There are no cookies, so another site's page has no token to ride on, and CORS allows it nothing.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_EVERY_REPLY = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_PAGE = [
    (b"content-security-policy", _POLICY.encode()),
    (b"referrer-policy", b"no-referrer"),
    *_EVERY_REPLY,
]
_DATA = [(b"content-security-policy", b"sandbox; default-src 'none'"), *_EVERY_REPLY]

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=str).encode


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def reply(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(data), status, headers, "application/json")


def refusal(status: int, message: object) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return reply({"error": str(message)}, status, headers)


def derived(owner: str, purpose: str) -> str:
    """The same on every server with this owner's token, which it is slow to guess from."""
    return hashlib.pbkdf2_hmac("sha256", owner.encode(), purpose.encode(), 100_000, 16).hex()


class Bucket:
    """A token bucket: `rate` requests a second, in bursts of a few seconds' worth."""

    def __init__(self, rate: float) -> None:
        self.rate, self._full_at = rate, 0.0

    def take(self) -> None:
        now = time.monotonic()
        if self._full_at > now + _BURST_SECONDS:
            raise Refusal(429, f"the limit is {self.rate:,} requests a second")
        self._full_at = max(self._full_at, now) + 1 / self.rate


async def _body(receive: Receive, declared: bytes) -> bytes:
    body, more = bytearray(), True
    while more and int(declared or 0) <= MAX_BODY >= len(body):
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(422, "the request was cut short")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if more or len(body) > MAX_BODY:
        raise Refusal(413, f"a request's body has at most {MAX_BODY:,} bytes")
    return bytes(body)


class Gate:
    """Under /api a request needs the owner's token or, for a study's ballots, its voting token."""

    def __init__(self, app: ASGIApp, owner: str, voting: Mapping[str, str]) -> None:
        self._app, self._owner = app, (owner.encode(), Bucket(OWNER_RATE))
        self._voting = {name: (token.encode(), Bucket(LINK_RATE)) for name, token in voting.items()}

    def _admit(self, path: str, authorization: bytes) -> None:
        scheme, _, given = authorization.partition(b" ")
        holders, parts = [self._owner], path.split("/")
        if parts[4:5] == ["ballots"] and parts[3] in self._voting:
            holders.append(self._voting[parts[3]])
        for token, bucket in holders if scheme.lower() == b"bearer" else ():
            if hmac.compare_digest(given.strip(), token):
                return bucket.take()
        raise Refusal(401, "this needs the right token, sent as Authorization: Bearer TOKEN")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_data, unread = scope["path"].startswith("/api"), list[Message]()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *(_DATA if is_data else _PAGE)]
            await send(message)

        async def receiving() -> Message:
            return unread.pop() if unread else await receive()

        if is_data:
            headers = dict(scope["headers"])
            try:
                self._admit(scope["path"], headers.get(b"authorization", b""))
                body = await _body(receive, headers.get(b"content-length", b""))
            except Refusal as error:
                return await refusal(error.status, error)(scope, receive, sending)
            unread.append({"type": "http.request", "body": body})
            # A client such as curl calls JSON a form unless it is told otherwise.
            scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
        await self._app(scope, receiving, sending)
