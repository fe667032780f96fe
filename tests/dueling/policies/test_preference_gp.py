import math

import numpy as np
import pytest
from scipy.optimize import minimize
from typer.testing import CliRunner

import manyarms as ma
from manyarms import continuous, dueling
from manyarms.cli import app
from manyarms.models.gp.preferences import Duels, PreferenceProcess, pooled, preference_hyperprior

SOUND = dueling.Parameters({"warmth": (0, 1), "gain": continuous.Log(1, 8), "mode": ["dry", "wet"]})


def utility(setting):
    off = (setting["warmth"] - 0.3) ** 2 + (math.log(setting["gain"] / 4, 8)) ** 2
    return 3 * (setting["mode"] == "wet") - 20 * off


def judge(rng):
    return lambda pair: float(utility(pair[0]) - utility(pair[1]) > rng.logistic())


def test_the_posterior_is_laplaces_on_the_points_themselves():
    rng, unordered = np.random.default_rng(0), np.zeros(2, bool)
    duels = Duels(
        rng.random((6, 2, 2)), np.array([1, 1, 1, 2, 5, 1.0]), np.array([1, 0, 0.5, 2, 1, 1])
    )
    process = PreferenceProcess(duels, unordered, preference_hyperprior(unordered).mean)
    points, signs = process.points, np.kron(np.eye(6), [1, -1])
    precision, dome = np.linalg.inv(process.kernel.between(points, points)), process._dome(points)

    def loss(u):
        fit = duels.wins @ (signs @ u) - duels.counts @ np.logaddexp(0, signs @ u)
        return (u - dome) @ precision @ (u - dome) / 2 - fit

    mode = minimize(loss, dome, tol=1e-10).x
    chances = 1 / (1 + np.exp(-signs @ mode))
    curvature = signs.T * (duels.counts * chances * (1 - chances)) @ signs
    means, covariance = process.joint(points)
    np.testing.assert_allclose(means, mode, atol=0.05)
    np.testing.assert_allclose(covariance, np.linalg.inv(precision + curvature), atol=0.1)


def test_pooling_keeps_the_totals_and_the_mean_duel():
    rng = np.random.default_rng(0)
    duels = Duels(rng.random((3000, 2, 2)), np.ones(3000), rng.integers(2, size=3000) * 1.0)
    few = pooled(duels, np.zeros(2, bool))
    assert len(few.counts) == 400 and few.wins.sum() == duels.wins.sum()
    np.testing.assert_allclose(np.average(few.pairs, 0, few.counts), duels.pairs.mean(axis=0))


def test_a_study_finds_the_preferred_setting_and_survives_corrections(tmp_path):
    study, decide = ma.Study.create(tmp_path / "s.db", SOUND), judge(np.random.default_rng(0))
    for _ in range(15):
        first, second, third = study.ask_many(3)
        assert len({str(sorted(map(str, each.action))) for each in (first, second, third)}) == 3
        study.tell(second, 1 - decide(second.action))
        study.tell(first, winner=first.action[1 - int(decide(first.action))])
        study.cancel(third)
        study.amend(second, decide(second.action))
    study = ma.Study.open(tmp_path / "s.db")
    verdict = study.run(decide, 20)
    assert utility(verdict.action) > 3 - 0.6 and "mean" not in str(verdict)
    modes = study.status().set_index("name")["estimate"]
    assert modes["mode = wet"] == pytest.approx(0.5) and modes["mode = dry"] < 0.25
    assert len(study.plot().axes) == 3
    study.export(tmp_path / "duels.csv")
    again = ma.Study.create(None, SOUND, results=tmp_path / "duels.csv")
    assert utility(again.recommend().action) > 3 - 0.6


def test_ties_alone_and_two_settings_alone():
    study = ma.Study.create(None, dueling.Parameters({"mode": ["dry", "wet"]}))
    assert study.run(lambda pair: 0.5 if pair[0] != pair[1] else None, 8).results == 8


def test_the_recommended_policy_runs_on_parameters_in_the_simulator():
    problem = dueling.PointPreferences(SOUND, {"warmth": 0.3, "gain": 4, "mode": "wet"}, utility)
    regret = ma.simulate(problem, dueling.recommended(), 3_000, runs=1).regret("PreferenceGP")
    assert regret[0, -1] < 0.3 * 3_000  # random pairs have 0.85 a duel


def test_from_the_command_line(tmp_path):
    def study(command, *words, keys=None):
        arguments = ["study", command, str(tmp_path / "s.db"), *words]
        return CliRunner().invoke(app, arguments, keys, catch_exceptions=False).output

    study("new", "--param", "warmth=0:1", "--param", "gain=1:8:log", "--duels")
    assert "[1] warmth = " in study("judge", keys="12t1u2q")
    assert study("ask").count("gain=") == 2
    assert "The chance of beating it" in study("status")


def test_the_band_holds_around_a_sharp_peak_on_many_axes():
    names, covered = list("abcdef"), []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        best, turn = rng.uniform(0.1, 0.9, 6), np.linalg.qr(rng.normal(size=(6, 6))).Q

        def cone(setting, best=best, turn=turn):
            return -np.linalg.norm((list(setting.values()) - best) @ turn * [15, 11, 8, 8, 4, 4])

        study = ma.Study.create(None, dueling.Parameters(dict.fromkeys(names, (0, 1))), seed=seed)
        for _ in range(40):
            first, second = (ticket := study.ask()).action
            study.tell(ticket, float(cone(first) - cone(second) > rng.logistic()))
        chosen = study.recommend().action
        for row in study.status().itertuples():
            chance = 1 / (1 + math.exp(cone(chosen) - cone(chosen | {row.axis: row.value})))
            covered.append(row.low - 0.005 <= chance <= row.high + 0.005)
    assert np.mean(covered) > 0.97
