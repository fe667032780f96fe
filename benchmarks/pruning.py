"""`ManyarmsSampler` under Optuna's default pruner: a small network on scikit-learn's digits."""

import os
import warnings

import numpy as np
import optuna
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from benchmarks.timing import print_header, print_row
from manyarms.integrations.optuna import ManyarmsSampler

SEEDS = range(int(os.environ.get("SEEDS", "12")))
TRIALS, EPOCHS = 60, 10
SAMPLERS = {
    "ManyarmsSampler": ManyarmsSampler,
    "TPE": lambda seed: optuna.samplers.TPESampler(seed=seed),
    "Random search": optuna.samplers.RandomSampler,
}


def best_loss(sampler):
    digits, labels = load_digits(return_X_y=True)
    train, test, known, hidden = train_test_split(
        digits / 16, labels, train_size=600, random_state=0
    )

    def objective(trial):
        network = MLPClassifier(
            trial.suggest_int("width", 4, 64, log=True),
            activation=trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
            alpha=trial.suggest_float("alpha", 1e-6, 10, log=True),
            batch_size=trial.suggest_int("batch", 32, 512, log=True),
            learning_rate_init=trial.suggest_float("rate", 1e-5, 1, log=True),
            random_state=0,
        )
        for epoch in range(EPOCHS):
            network.partial_fit(train, known, classes=range(10))
            trial.report(loss := log_loss(hidden, network.predict_proba(test)), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, TRIALS)
    return study.best_value


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", module="sklearn")
    print_header("sampler", "log loss: mean", "standard error", "worst")
    for name, make in SAMPLERS.items():
        losses = np.array([best_loss(make(seed)) for seed in SEEDS])
        figures = losses.mean(), losses.std(ddof=1) / len(losses) ** 0.5, losses.max()
        print_row(name, *(f"{each:.3f}" for each in figures))
