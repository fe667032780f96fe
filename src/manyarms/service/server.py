"""`serve`: open the studies, compile what they need, print the links and listen."""

import gc
import os
import secrets
import socket
import warnings
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlencode

from manyarms.core.errors import InputError, missing_extra
from manyarms.core.text import printable
from manyarms.study.rehearsal import rehearse
from manyarms.study.storage.location import Location
from manyarms.study.study import Study

_SHORTEST_SAFE_TOKEN = 16


def _owner_token() -> tuple[str, bool]:
    """The token, and whether it was made here."""
    if not (token := os.environ.get("MANYARMS_TOKEN", "").strip()):
        return secrets.token_urlsafe(24), True
    if not (token.isascii() and token.isprintable()):
        raise InputError("MANYARMS_TOKEN must be printable ASCII, to be sent in a header")
    if len(token) < _SHORTEST_SAFE_TOKEN:
        warnings.warn("MANYARMS_TOKEN is short enough to be guessed", stacklevel=1)
    return token, False


def _bound(host: str, port: int) -> socket.socket:
    """It does not listen yet, so nothing connects until all is compiled."""
    # asyncio turns Nagle's algorithm off only for a socket whose protocol is named.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    return listener


def serve(
    studies: Location | Iterable[Location],
    host: str = "127.0.0.1",
    port: int = 8000,
    patience: float = 600.0,
) -> None:
    """Serve one study or several over HTTP, until Ctrl-C.

    The owner's token is `MANYARMS_TOKEN`, or else is made and printed. A pair that a voter has left
    unanswered for `patience` seconds is cancelled.
    """
    try:
        import uvicorn

        from manyarms.service.app import application
        from manyarms.service.hosting import host_all
        from manyarms.service.reading import drawn
    except ModuleNotFoundError:
        raise missing_extra("serving", "serve") from None
    if not 1 <= patience < 1e9:
        raise InputError(f"patience = {patience}: it must be a number of seconds, at least 1")
    owner, is_made = _owner_token()
    places = [studies] if isinstance(studies, str | os.PathLike) else studies
    hosted = host_all(map(Study.open, places), owner, patience)
    with _bound(host, port) as listener:
        for each in hosted.values():
            rehearse(each.study)
            drawn(each.study)
        config = uvicorn.Config(
            application(hosted, owner), access_log=False, log_level="warning", server_header=False
        )
        gc.freeze()  # or each full collection would go through all of Numba, with requests waiting
        listener.listen(config.backlog)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        lines = [f"Owner's token: {owner}"] if is_made else []
        lines.append(f"Owner's page: {address}/" + f"#token={owner}" * is_made)
        for name, each in hosted.items():
            if each.voting_token:
                link = urlencode({"study": name, "token": each.voting_token})
                lines.append(f"Voting link for {printable(name)}: {address}/vote#{link}")
        print(*lines, f"Ready at {address}. Ctrl-C stops it.", sep="\n", flush=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
