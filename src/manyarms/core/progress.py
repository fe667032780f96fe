"""The progress bar, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from manyarms.core.jit.native import is_compiling


@contextmanager
def progress_bar(total: int, wanted: bool | None, doing: str) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the work done. By default only a terminal gets a bar."""
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield lambda done: None
        return

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
        line = bar.add_task(doing, total=total)
        yield lambda done: bar.update(
            line, completed=done, description="Compiling" if is_compiling() else doing
        )
