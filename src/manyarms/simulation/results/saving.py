"""What is written in the folder of a `Result` or a `Sweep`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from manyarms.core.jit.fingerprint import fingerprint
from manyarms.core.settings import describe
from manyarms.io.writing import draft_beside, move_in, require_room, write_csv
from manyarms.simulation.results.archive import Archive, opened_archive, versions
from manyarms.simulation.results.data import ResultData

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SETTINGS = "settings.json"
_ALWAYS_WRITTEN = ("summary.csv", "curves.csv", "pairs.csv", "regret.png", _SETTINGS)


class Presented(Protocol):
    """A `Result` or a `Sweep`: data at one point or several, with its tables and figures."""

    @property
    def points(self) -> Sequence[tuple[dict[str, Any], ResultData]]: ...

    @property
    def settings(self) -> dict[str, Any]: ...

    def summary(self, kind: str | None = None) -> "pd.DataFrame": ...

    def curves(self, kind: str | None = None) -> "pd.DataFrame": ...

    def compare(self, kind: str | None = None) -> "pd.DataFrame": ...

    def timing(self) -> "pd.DataFrame": ...

    def figures(self) -> Iterator[tuple[str, str, "Figure"]]: ...


def require_result_folder(folder: Path) -> None:
    """Raise now whatever saving a result there would raise later."""
    with draft_beside(folder):
        require_room(folder, _ALWAYS_WRITTEN, _SETTINGS)


def _keep_runs(archive: Archive, result: ResultData, label: str) -> str:
    runs = result.by_label[label]
    # Runs that were not made with `out=` are known by their content, and are never resumed.
    key = result.keys.get(label) or fingerprint(
        (runs.regret, runs.plays, runs.counts(), runs.recorded, runs.stopping_times, result.rounds)
    )
    if not archive.holds(key, result.runs):
        about = {"environment": result.environment, "policy": describe(result.policies[label])}
        about |= {"seed": result.seed, **result.lateness}
        archive.describe(key, about, result.rounds, result.kinds, runs.quantities)
        archive.add((key, runs.outcome(run)) for run in range(result.runs))
    return key


def _point(archive: Archive, values: dict[str, Any], result: ResultData) -> dict[str, Any]:
    bounds = {label: describe(bound, whole=True) for label, bound in result.bounds.items()}
    return {
        **result.settings,
        "values": values,
        "rounds": result.rounds.tolist(),
        "kinds": result.kinds,
        "undefined_kinds": result.undefined_kinds,
        "keys": {label: _keep_runs(archive, result, label) for label in result.by_label},
        "quantities": {label: runs.quantities for label, runs in result.by_label.items()},
        "can_stop": [label for label, runs in result.by_label.items() if runs.can_stop],
        "bounds": list(bounds.items()),
        "stage": describe(result.stage(), whole=True),
    }


def keep_latest(result: Presented, folder: Path) -> None:
    """Make this the result that `load` finds in the folder."""
    with opened_archive(folder, create=True) as archive, archive.transaction():
        points = [_point(archive, *point) for point in result.points]
        archive.set_latest({"points": points, "versions": versions()})


def save(result: Presented, folder: str | os.PathLike[str], plot: "Figure", report: bool) -> None:
    from manyarms.report.figures import save_figure

    require_result_folder(Path(folder))
    with draft_beside(Path(folder)) as draft:
        keep_latest(result, Path(folder))
        write_csv(result.summary("all"), draft / "summary.csv")
        write_csv(result.curves("all"), draft / "curves.csv")
        write_csv(result.compare("all"), draft / "pairs.csv")
        save_figure(plot, draft / "regret.png")
        if report:
            from manyarms.report.page import write_report

            tables = {
                "Summary": result.summary(),
                "Paired comparisons": result.compare(),
                "Time": result.timing(),
            }
            if len(result.points[0][1].kinds) > 1:
                tables["Every kind of regret"] = result.summary("all")
            settings = result.settings | {"versions": versions()}
            write_report(draft, tables, result.figures(), settings)
        move_in(draft, Path(folder), _SETTINGS, result.settings)
