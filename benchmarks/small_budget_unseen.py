"""Small-budget problems on which nothing was tuned. Each is a regret, whose best is about 0."""

import functools

import numpy as np

from benchmarks.small_budget_problems import UNIT


def rosenbrock4(rng):
    """A curved valley, whose floor lies anywhere in the box."""
    best = rng.uniform(0.1, 0.9, 4)

    def f(x):
        z = 1 + 4 * (np.array(x) - best)
        return (100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum()

    return [UNIT] * 4, f


def turned8(rng):
    """A badly scaled bowl that is not aligned with the axes."""
    best, turn = rng.uniform(0.05, 0.95, 8), np.linalg.qr(rng.normal(size=(8, 8))).Q
    return [UNIT] * 8, lambda x: np.log1p(np.logspace(1.5, -0.5, 8) @ (turn @ (x - best)) ** 2)


def boosting6(rng):
    """The best rate depends on the trees, the best depth on the loss, the penalty on the depth."""
    product, depths = rng.uniform(0.7, 1.7), dict(zip("abc", rng.integers(2, 11, 3), strict=True))
    costs = dict(zip("abc", rng.permutation([0, 0.1, 0.3]), strict=True))
    sampling = dict(zip("uv", rng.permutation([0.4, 0.9]), strict=True))

    def f(x):
        rate, trees, depth, penalty, loss, sampler = x
        fit = np.tanh(abs(np.log10(rate * trees) - product)) ** 2 + 0.2 * (1 - trees / 500) ** 2
        shape = 0.3 * np.log(depth / depths[loss]) ** 2
        shape += 0.03 * (np.log10(penalty) - 0.3 * depth + 2) ** 2
        return fit + shape + costs[loss] + 0.3 * (sampling[sampler] - 0.4)

    axes = [("log", 1e-3, 1.0), ("int", 10, 500), ("int", 1, 12), ("log", 1e-3, 100.0)]
    return [*axes, ("cat", list("abc")), ("cat", list("uv"))], f


@functools.cache
def _split(name):
    from sklearn import datasets, model_selection, preprocessing

    rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    rows = preprocessing.scale(rows)
    return model_selection.train_test_split(rows[:450], labels[:450], test_size=0.5, random_state=0)


def _held_out_error(model, name, least):
    train, test, known, truth = _split(name)
    return 1 - model.fit(train, known).score(test, truth) - least


def svm_digits(rng):
    """The error of a support vector classifier. The least of 4,000 random settings is 0.022."""
    from sklearn.svm import SVC

    def f(x):
        model = SVC(C=x[0], gamma=x[1], degree=x[2], kernel=x[3], coef0=x[4], max_iter=2000)
        return _held_out_error(model, "digits", 0.02)

    axes = [("log", 1e-3, 1e3), ("log", 1e-5, 10.0), ("int", 2, 5)]
    return [*axes, ("cat", ["rbf", "poly", "sigmoid"]), ("real", 0.0, 2.0)], f


def tree_diabetes(rng):
    """The unexplained variance of a regression tree. The least of 20,000 settings is 0.609."""
    from sklearn.tree import DecisionTreeRegressor

    def f(x):
        names = "max_depth", "min_samples_leaf", "max_features", "ccp_alpha", "splitter"
        model = DecisionTreeRegressor(**dict(zip(names, x, strict=True)), random_state=0)
        return _held_out_error(model, "diabetes", 0.6)

    axes = [("int", 1, 12), ("int", 1, 60), ("real", 0.1, 1.0), ("log", 0.1, 1000.0)]
    return [*axes, ("cat", ["best", "random"])], f


CELLS = [
    (rosenbrock4, 0.0),
    (turned8, 0.1),
    (boosting6, 0.0),
    (boosting6, 0.1),
    (svm_digits, 0.0),
    (tree_diabetes, 0.0),
]
