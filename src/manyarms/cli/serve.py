"""`manyarms serve`."""

from typing import Annotated

import typer


def serve(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="Files, or postgresql:// URLs.")
    ],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any that is free.")] = 8000,
    patience: Annotated[
        float, typer.Option(help="Seconds until an unanswered pair expires.")
    ] = 600,
) -> None:
    """Serve studies over HTTP, with a page for voters and one for the owner."""
    from manyarms.service import server

    server.serve(studies, host, port, patience)
