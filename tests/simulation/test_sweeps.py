import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES, Always, Random, arxiv, final_regret, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, finite, linear
from manyarms.core.sampling import Stream


def test_a_sweep_over_arms_gives_one_table_and_one_plot():
    over = {"arms": [2, 4, 8]}
    swept = ma.sweep(dueling.RandomMatrix(), [dueling.RUCB(), Random()], over, 200, runs=4)
    table = swept.summary()
    assert table[["arms", "policy"]].to_numpy().tolist() == [
        [arms, policy] for arms in (2, 4, 8) for policy in ("RUCB", "Random")
    ]
    alone = final_regret(dueling.RandomMatrix(arms=4), dueling.RUCB(), 200, 4)
    assert table["mean"][2] == pytest.approx(alone.mean())
    (axes,) = swept.plot().axes
    assert axes.get_xlabel() == "arms"
    assert axes.lines[0].get_xydata().tolist() == table[["arms", "mean"]][::2].to_numpy().tolist()


def test_settings_are_found_by_name_and_combined():
    policies = {
        "a": linear.LinUCB(),
        "b": linear.LinUCB(delta=0.5),
        "c": linear.Reduction(linear.Exp2()),
    }
    over = {"size": [0.1, 0.2], "b.regularization": [3], "learning_rate": [0.01], "horizon": [5, 9]}
    swept = ma.sweep(reference_instance(), policies, over, runs=1)
    values, result = swept.points[-1]
    assert len(swept.points) == 4 and list(values.values()) == [0.2, 3, 0.01, 9]
    a, b, c = result.policies.values()
    assert (a.noise_sd, a.regularization, b.regularization, b.delta) == (0.2, 1, 3, 0.5)
    assert (c.policy.learning_rate, result.horizon) == (0.01, 9)
    assert result.environment["goal"] == "minimize"


def test_growth_is_fitted_against_the_swept_value():
    swept = ma.sweep(reference_instance(), Always(0), {"horizon": [10, 100, 1000]}, runs=1)
    assert swept.growth()["exponent"].tolist() == pytest.approx([1])


def test_a_setting_named_like_a_column_keeps_both():
    table = ma.sweep(continuous.Garland(), continuous.HOO(), {"sd": [0.1, 0.3]}, 20, 2).summary()
    assert table["noise.sd"].tolist() == [0.1, 0.3] and "sd" in table


def test_a_file_sweeps_over_files_and_nested_settings(tmp_path):
    (tmp_path / "two.csv").write_text("0.5,0.6\n0.4,0.5\n")
    (tmp_path / "six.csv").write_text((EXAMPLES / "arxiv_rankers.csv").read_text())
    (tmp_path / "plan.toml").write_text("""
        horizon = 50
        environment = { kind = "PreferenceMatrix", matrix = "six.csv" }
        policies = [{ kind = "RUCB" }]
        [sweep]
        matrix = ["two.csv", "six.csv"]
        RUCB.alpha = [0.6, 2]
    """)
    swept = ma.Experiment.read(tmp_path / "plan.toml").run()
    swept.save(tmp_path / "out")
    assert swept.summary()["matrix"].tolist() == ["two.csv"] * 2 + ["six.csv"] * 2
    assert swept.points[0][1].environment["names"] == ["0", "1"]
    assert ma.load(tmp_path / "out").curves("all").equals(swept.curves("all"))


@pytest.mark.parametrize(
    ("problems", "policy"),
    [
        (linear.RandomStochastic(), linear.LinUCB()),
        (dueling.RandomMatrix(), dueling.RUCB()),
        (continuous.RandomShift(continuous.Ackley(ma.Gaussian(0.3))), continuous.HOO()),
    ],
)
def test_each_run_has_its_own_instance(problems, policy):
    regret = final_regret(problems, policy, 300, 3, seed=2, jobs=2)
    for run in range(3):
        drawn = problems(Stream(2, "instance").at_run(run))
        same = final_regret(drawn, policy, 300, 3, seed=2) == regret
        assert same.tolist() == [each == run for each in range(3)]


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"alhpa": [1]}, "did you mean 'alpha'"),
        ({"alpha": [1, 0.1]}, "alpha = 0.1: RUCB: alpha"),
        ({"alpha": 1}, "a list of values"),
        ({"horizon": [10, 0]}, "horizon = 0"),
        ({"alpha": [1], "RUCB.alpha": [2]}, "both set the same"),
        ({}, "needs a setting"),
        ({"alpha": range(10**9)}, "at most 10,000 points"),
    ],
)
def test_a_bad_sweep_is_refused(over, message):
    with pytest.raises(ma.InputError, match=message):
        ma.sweep(arxiv(), dueling.RUCB(), over, 10)


def test_a_large_sweep_shares_out_its_sample_of_plays(monkeypatch):
    monkeypatch.setattr("manyarms.simulation.simulate._PLAYS_SAMPLED_IN_ALL", 30)
    swept = ma.sweep(dueling.RandomMatrix(), dueling.RUCB(), {"arms": [2, 3, 4]}, 100, runs=2)
    assert [len(result.actions("RUCB")[0]) for _, result in swept.points] == [10, 10, 10]


def test_a_sweep_over_the_arguments_of_functions():
    def bandit(gap, horizon, top=0.5):
        return finite.Bandit([top, top - gap / horizon])

    policies = {"fixed": lambda arm: Always(arm), "told": lambda gap: Always(int(gap > 1))}
    table = ma.sweep(bandit, policies, {"gap": [1, 2], "arm": [0, 1]}, 10, runs=1).summary()
    assert table["mean"].tolist() == pytest.approx([0, 0, 1, 0, 0, 2, 2, 2])
    with pytest.raises(ma.InputError, match="did you mean 'gap'"):
        ma.sweep(bandit, Random(), {"gpa": [1]}, 10)
    with pytest.raises(ma.InputError, match="needs gap, which is not swept"):
        ma.sweep(bandit, Random(), {"top": [1]}, 10)


def test_a_swept_function_may_draw_each_runs_instance():
    def drawn(gap, rng):
        return finite.Bandit([0, gap * rng.random()])

    small, large = (
        r.regret("Always") for _, r in ma.sweep(drawn, Always(0), {"gap": [1, 3]}, 5).points
    )
    np.testing.assert_allclose(large, 3 * small)
    assert len(set(small[:, -1])) == 20


def test_a_sweep_over_an_environment_made_from_a_data_frame():
    problem = linear.Measured(pd.DataFrame({"x": [0, 1, 2], "y": [1.0, 3.0, 2.0]}), "y")
    swept = ma.sweep(problem, [Always(0)], {"goal": ["maximize", "minimize"]}, 10, runs=1)
    assert [result.regret("Always")[0, -1] for _, result in swept.points] == [20, 0]


def test_a_sweep_over_the_delay():
    problem, options = finite.Bandit([0, 1]), {"horizon": 60, "runs": 1, "compiled": False}
    swept = ma.sweep(problem, finite.UCB(), {"delay": [0, 20]}, batch=2, **options)
    alone = [final_regret(problem, finite.UCB(), delay=d, batch=2, **options)[0] for d in (0, 20)]
    assert swept.summary()["mean"].tolist() == alone and alone[0] != alone[1]
