import runpy

import pytest
from support import EXAMPLES


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name))

    return run


@pytest.mark.slow
def test_the_reduction_costs_on_a_steady_problem_and_pays_under_drift(run):
    steady, drifting = run("linear_reduction.py")["regret"].values()
    assert steady["Reduction(Exp2)"] > 5 * steady["LinUCB"]
    assert drifting["Reduction(Exp2)"] < drifting["LinUCB"] / 3


@pytest.mark.slow
def test_the_exponents_on_the_unit_ball(run):
    exponents = run("linear_unit_ball.py")["exponents"]
    assert exponents["adversarial, BallFTRL"] == pytest.approx(0.5, abs=0.1)
    assert exponents["stochastic, LinTS"] == pytest.approx(1, abs=0.2)


def test_the_reactions_come_from_the_users_path(run, tmp_path, capsys):
    path = tmp_path / "yields.csv"
    path.write_text("Concentration,Temp_C,yield\n0.1,90,10\n0.1,105,30\n0.2,90,60\n0.2,105,80\n")
    run("linear_reactions.py", path)
    assert "4 arms with 4 features, of rank 3\nThe best yields 80.0" in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"absent\.csv: cannot read"):
        run("linear_reactions.py", tmp_path / "absent.csv")
