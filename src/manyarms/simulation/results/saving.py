"""What is written in the folder of a `Result` or a `Sweep`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manyarms.core.jit.fingerprint import fingerprint
from manyarms.core.settings import describe
from manyarms.io.writing import draft_beside, move_in, require_room, write_csv
from manyarms.simulation.engine.match import Outcome
from manyarms.simulation.results.archive import Archive, opened_archive, versions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETTINGS = "settings.json"
_ALWAYS_WRITTEN = ("summary.csv", "curves.csv", "pairs.csv", "regret.png", _SETTINGS)


def require_result_folder(folder: Path) -> None:
    """Raise now whatever saving a result there would raise later."""
    with draft_beside(folder):
        require_room(folder, _ALWAYS_WRITTEN, _SETTINGS)


def _keep_runs(archive: Archive, result: Any, label: str) -> str:
    regret, plays = result.regrets[label], result.plays[label]
    # Runs that were not made with `out=` are known by their content, and are never resumed.
    key = result.keys.get(label) or fingerprint((regret, plays, result.rounds))
    if archive.holds(key, len(regret)):
        return key
    archive.describe(
        key, result.environment, result.policies[label], result.seed, result.rounds, result.kinds
    )
    runs = enumerate(zip(regret, result.seconds[label], strict=True))
    archive.add((key, Outcome(run, *each, None if run else plays)) for run, each in runs)
    return key


def _point(archive: Archive, values: dict[str, Any], result: Any) -> dict[str, Any]:
    bounds = {label: describe(bound, whole=True) for label, bound in result.bounds.items()}
    return {
        **result.settings,
        "values": values,
        "rounds": result.rounds.tolist(),
        "kinds": result.kinds,
        "undefined_kinds": result.undefined_kinds,
        "keys": {label: _keep_runs(archive, result, label) for label in result.regrets},
        "bounds": list(bounds.items()),
        "stage": describe(result.stage(), whole=True),
    }


def keep_latest(result: Any, folder: Path) -> None:
    """Make this the result that `load` finds in the folder."""
    with opened_archive(folder, create=True) as archive, archive.transaction():
        points = [_point(archive, *point) for point in result.points]
        archive.set_latest({"points": points, "versions": versions()})


def save(result: Any, folder: str | os.PathLike[str], plot: "Figure", report: bool) -> None:
    require_result_folder(Path(folder))
    with draft_beside(Path(folder)) as draft:
        keep_latest(result, Path(folder))
        write_csv(result.summary("all"), draft / "summary.csv")
        write_csv(result.curves("all"), draft / "curves.csv")
        write_csv(result.compare("all"), draft / "pairs.csv")
        plot.savefig(draft / "regret.png")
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
