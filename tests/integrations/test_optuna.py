import math
import pickle

import pytest

import manyarms as ma

optuna = pytest.importorskip("optuna")
cases = pytest.importorskip("optuna.testing.pytest_samplers")
from manyarms.integrations.optuna import ManyarmsSampler  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


@pytest.mark.slow
class TestOptunasOwnCases(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: ManyarmsSampler(seed=0)


def loss(trial):
    rate, width = (
        trial.suggest_float("rate", 1e-5, 1, log=True),
        trial.suggest_int("n", 2, 512, log=True),
    )
    kind = trial.suggest_categorical("kind", [None, "a", 2.5])
    drop = trial.suggest_float("drop", 0, 0.8, step=0.1)
    extra = trial.suggest_float("only for a", 0, 0.01) if kind == "a" else 0.5
    return (math.log10(rate) + 3) ** 2 + math.log(width / 64) ** 2 + (drop - 0.3) ** 2 + extra


def test_it_finds_the_optimum_in_either_direction_and_goes_on_after_pickling():
    for direction, sign in (("minimize", 1), ("maximize", -1)):
        study = optuna.create_study(direction=direction, sampler=ManyarmsSampler(seed=1))
        study.optimize(lambda trial, sign=sign: sign * loss(trial), 20)
        study.sampler = pickle.loads(pickle.dumps(study.sampler))
        study.optimize(lambda trial, sign=sign: sign * loss(trial), 25)
        assert sign * study.best_value < 0.15  # 1 random trial in 300 does as well


@pytest.mark.slow
def test_failed_pruned_and_enqueued_trials():
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.7:
            raise MemoryError
        if trial.number == 5:
            raise optuna.TrialPruned
        return math.inf if x < 0.05 else -x

    study = optuna.create_study(sampler=ManyarmsSampler(seed=0))
    study.enqueue_trial({"x": 0.3})
    study.optimize(objective, 45, catch=MemoryError)
    assert len(study.get_trials(states=[optuna.trial.TrialState.FAIL])) < 16
    assert study.best_value < -0.6


@pytest.mark.parametrize("reports", [True, False])
def test_what_was_pruned_is_not_asked_for_again(reports):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        if reports:
            trial.report(1000 * (x > 0.6) - x, 0)
        if x > 0.6:
            raise optuna.TrialPruned
        return (y - 0.5) ** 2 - x

    study = optuna.create_study(sampler=ManyarmsSampler(seed=0))
    study.optimize(objective, 50)
    assert len(study.get_trials(states=[optuna.trial.TrialState.PRUNED])) < 20
    assert study.best_value < -0.5


def test_a_trial_that_fails_between_two_suggestions_counts():
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.7:
            raise MemoryError
        return (trial.suggest_float("y", 0, 1) - 0.5) ** 2 - x

    study = optuna.create_study(sampler=ManyarmsSampler(seed=0))
    study.optimize(objective, 30, catch=MemoryError)
    study.sampler = ManyarmsSampler(seed=1)
    study.optimize(objective, 30, catch=MemoryError)
    assert sum(trial.value is None for trial in study.trials[30:]) < 12 and study.best_value < -0.6


def test_several_objectives_are_refused():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=ManyarmsSampler())
    with pytest.raises(ma.InputError, match="takes one objective, and this study has 2"):
        study.ask().suggest_float("x", 0, 1)
