import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import Always, Random, arxiv, reference_instance

import manyarms as ma
from manyarms.dueling import RUCB
from manyarms.linear import Adversarial, Arms, Exp2
from manyarms.simulation.results.statistics import growth_exponent


@pytest.fixture(scope="module")
def result():
    return ma.simulate(arxiv(), {"rucb": RUCB(), "random": Random()}, 200, runs=8)


def test_the_summary_gives_students_interval(result):
    final = result.regret("rucb", "weak")[:, -1]
    row = result.summary("weak").set_index("policy").loc["rucb"]
    assert row["mean"] == pytest.approx(final.mean())
    expected = stats.ttest_1samp(final, 0).confidence_interval(0.95)
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected))


def test_bands_vanish_for_a_fixed_arm_and_halve_with_four_times_the_runs():
    def width(policy, runs):
        curves = ma.simulate(reference_instance(), policy, 20, runs).curves()
        return (curves["high"] - curves["low"]).to_numpy()

    assert not width(Always(0), 7).any()
    assert width(Random(), 800)[-1] / width(Random(), 200)[-1] == pytest.approx(0.5, abs=0.07)
    assert np.isnan(width(Random(), 1)).all()


def test_a_wrong_label_or_kind_gets_a_suggestion(result):
    with pytest.raises(ma.InputError, match="did you mean 'rucb'"):
        result.regret("RUCB")
    with pytest.raises(ma.InputError, match="did you mean 'weak'"):
        result.regret("rucb", "week")


def test_the_plot_labels_its_axes_and_bands(result):
    figure = result.plot("weak")
    assert figure.axes[0].get_ylabel() == "Weak regret"
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "rucb",
        "random",
        "95% interval of the mean of 8 runs",
    ]
    assert len(figure.axes[0].collections) == 2


def test_bounds_are_drawn_on_request():
    problem = Adversarial(Arms(np.eye(3)), np.tile([0.2, 0.9, -0.5], (300, 1)))
    problem.lower_bound = np.sqrt
    result = ma.simulate(problem, [Exp2(), Random()], 300, runs=2)
    assert len(result.plot().axes[0].lines) == 2
    _, upper, _, lower = result.plot(bounds=True).axes[0].lines
    assert upper.get_ydata()[-1] == pytest.approx(2 * np.sqrt(3 * 3 * 300 * np.log(3)))
    assert lower.get_ydata()[-1] == pytest.approx(300**0.5)


def test_save_writes_tidy_tables_and_the_settings(result, tmp_path):
    for _ in range(2):
        result.save(tmp_path / "new" / "out")
    folder = tmp_path / "new" / "out"
    names = " ".join(sorted(path.name for path in folder.iterdir()))
    assert names == "curves.csv pairs.csv regret.png runs.sqlite settings.json summary.csv"
    pd.testing.assert_frame_equal(pd.read_csv(folder / "curves.csv"), result.curves("all"))
    settings = json.loads((folder / "settings.json").read_text())
    assert settings["policies"]["rucb"] == {"kind": "RUCB", "alpha": 0.51}
    assert settings["environment"]["names"] == list("ABCDEF")


def test_save_never_replaces_somebody_elses_file(result, tmp_path):
    (tmp_path / "summary.csv").write_text("precious")
    with pytest.raises(ma.InputError, match="not part of a manyarms result"):
        result.save(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("summary.csv", "precious")
    ]


def test_labels_stay_text(tmp_path):
    labels = ["=1+1", r"<b>$\bad_1&$", "_hidden", "\x1b[31m"]
    result = ma.simulate(arxiv(), dict.fromkeys(labels, RUCB()), 10, runs=2)
    result.save(tmp_path)
    assert pd.read_csv(tmp_path / "summary.csv")["policy"].tolist()[:2] == ["'=1+1", labels[1]]
    shown = [text.get_text() for text in result.plot().legends[0].get_texts()]
    assert shown[:4] == [*labels[:3], r"\x1b[31m"]


def test_pairs_are_compared_run_by_run(result):
    row = result.compare().iloc[0]
    one, other = (result.regret(label)[:, -1] for label in ("rucb", "random"))
    assert (row["policy"], row["other"]) == ("rucb", "random")
    expected = stats.ttest_rel(one, other).confidence_interval(0.95)
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected))
    assert row["share_better"] == np.mean(one < other)


def test_quantiles_exponent_and_time(result):
    row = result.summary().iloc[1]
    expected = np.quantile(result.regret("random")[:, -1], [0.05, 0.5, 0.95])
    assert row[["q05", "median", "q95"]].tolist() == pytest.approx(expected)
    assert row["exponent"] == pytest.approx(1, abs=0.1)
    assert (result.timing()["microseconds_per_round"] > 0).all()
    assert growth_exponent(result.rounds, 3 * result.rounds**0.5) == pytest.approx(0.5)


@pytest.mark.parametrize("compiled", [True, False])
def test_the_sampled_actions_are_those_played(compiled):
    problem, n = arxiv(), 5000
    result = ma.simulate(problem, RUCB(), n, 1, checkpoints=range(1, n + 1), compiled=compiled)
    rounds, duels = result.actions("RUCB")
    assert len(set(rounds)) == 2000 and rounds[-1] > n - 4
    gaps = (problem.matrix[0] - 0.5)[duels.astype(int)].sum(axis=1)
    np.testing.assert_allclose(
        np.diff(result.regret("RUCB")[0], prepend=0)[rounds - 1], gaps, atol=1e-9
    )


def test_the_report_is_self_contained_and_keeps_labels_as_text(tmp_path):
    result = ma.simulate(arxiv(), {"<b>$x_1&": RUCB(), "=1+1": Random()}, 50, runs=3)
    result.save(tmp_path, report=True)
    for page in ((tmp_path / "report.html").read_text(), result._repr_html_()):
        assert "&lt;b&gt;$x_1&amp;" in page
        assert not re.search('<b>|<script|(src|href)="(?!data:)', page)
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        f"{name}.{form}"
        for name in ("regret", "spread", "plays-1", "plays-2")
        for form in ("pdf", "svg", "png")
    }
    (tmp_path / "figures" / "mine.tex").touch()
    result.save(tmp_path)
    assert not (tmp_path / "report.html").exists()
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.tex"]


def test_fifteen_policies_all_look_different():
    result = ma.simulate(arxiv(), [RUCB()] * 15, 5, runs=1)
    assert (
        len({(line.get_color(), line.get_linestyle()) for line in result.plot().axes[0].lines})
        == 15
    )
