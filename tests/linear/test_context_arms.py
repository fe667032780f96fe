import math

import numpy as np
import pandas as pd
import pytest
from support import Driver, final_regret, shared

import manyarms as ma
from manyarms import linear
from manyarms.data.results import Results
from manyarms.models.contextual import fitting, hierarchy
from manyarms.models.contextual.inputs import MISSING

SPACE = linear.ContextArms(["a", "b", "c"], numbers=["age", "spend"], categories=["country"])


def sample_of(contexts, arms, values, weights):
    return Results(contexts=contexts, actions=arms, values=values, weights=weights)


def people(rng, count):
    ages, spends = rng.uniform(18, 80, count), 1e4 * rng.lognormal(size=count)
    frame = pd.DataFrame({"age": ages, "spend": spends, "country": rng.choice(list("xyz"), count)})
    inside = (ages - 50) ** 2 < 200
    return frame.assign(label=np.where(inside ^ (frame.country == "x"), "a", "b"))


def test_a_context_is_the_same_however_it_is_spelled():
    plain = SPACE.context({"age": 30, "country": 7})
    assert plain[:2].tolist() == [30, MISSING]
    for same in (
        {"country": "7", "age": "30", "spend": None},
        {"country": np.float64(7), "age": np.int64(30), "spend": math.nan},
        pd.Series({"country": " 7 ", "age": 30.0, "spend": pd.NA}),
    ):
        np.testing.assert_array_equal(SPACE.context(same), plain)
    assert SPACE.context({"country": 8})[2] != plain[2] != SPACE.context({})[2]


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"aeg": 30}, "unknown key 'aeg'; did you mean 'age'"),
        ({"age": "thirty"}, "age is 'thirty', not a number"),
        ({"age": [30]}, "not a number"),
        ({"age": math.inf}, "not a finite number"),
        ({"age": 10**400}, "not a finite number"),
        ({"country": ["x"]}, "not text or a number"),
        ({"country": "x" * 2000}, "longer than the limit"),
        (None, "a context is needed"),
        ([30, 1, "x"], "a context is needed"),
    ],
)
def test_a_bad_context_is_refused(context, message):
    with pytest.raises(ma.InputError, match=message):
        SPACE.context(context)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "a"], ["x"]), "used 2 times"),
        ((["a"], ["x"], ["x"]), "used 2 times"),
        ((["a"], "age"), "must be a list"),
        ((["a"],), "use Arms"),
        ((range(3000), ["x"]), "from 1 to 2,000 arms"),
        ((range(1000), range(900)), "the limits are"),
    ],
)
def test_a_bad_space_is_refused(arguments, message):
    with pytest.raises(ma.InputError, match=message):
        linear.ContextArms(*arguments)


def test_labelled_reads_a_table_as_the_space_would(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("My title\nn;kind;zip;Label\n1,5;u;10;1\n?;;20;2\n3;v;10;1\n")
    problem = linear.Labelled(path, categorical="zip")
    assert (problem.space.numbers, problem.space.categories) == (("n",), ("kind", "zip"))
    rows = [{"n": 1.5, "kind": "u", "zip": 10}, {"zip": 20}, {"n": 3, "kind": "v", "zip": "10"}]
    np.testing.assert_array_equal(problem.contexts, list(map(problem.space.context, rows)))
    world, rng = problem.start(6), np.random.default_rng(0)
    regret = np.zeros(2)
    rewards = [(world.context(rng), world.respond(rng, 0, regret))[1] for _ in range(6)]
    assert sum(rewards[:3]) == sum(rewards[3:]) == 2 and regret.tolist() == [2, 2]
    path.write_text("n,label\n1,a\n2,b\nthree,a\n")
    with pytest.raises(ma.InputError, match="line 4: n is 'three'"):
        linear.Labelled(path)


def test_labelled_is_named_in_an_experiment_file(tmp_path):
    people(np.random.default_rng(0), 20).to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "e.toml").write_text(
        'horizon = 20\npolicies = [{ kind = "LinUCB" }]\n'
        '[environment]\nkind = "Labelled"\ntable = "people.csv"\nlabel = "label"\n'
    )
    assert ma.Experiment.read(tmp_path / "e.toml").environment.space.numbers == ("age", "spend")


def fitted(rng, loadings):
    contexts = np.array(
        [SPACE.context(row) for row in people(rng, 200).drop(columns="label").to_dict("records")]
    )
    contexts[::9, 1] = MISSING
    sample = sample_of(contexts, rng.integers(3, size=200), rng.random(200), np.ones(200))
    return fitting.refit(sample, loadings, fitting.first_prior(2, 3)), sample


def test_features_are_the_same_one_at_a_time():
    fit, sample = fitted(np.random.default_rng(0), np.ones((3, 1)))
    contexts = [*sample.contexts[:10], SPACE.context({"age": 1e90, "country": "new"})]
    row, is_rare = np.zeros(fit.features.size), np.zeros(3, bool)
    for context, expected in zip(contexts, fit.features.of(np.array(contexts)), strict=True):
        fit.features.fill(context, row, is_rare)
        np.testing.assert_allclose(row, expected, atol=1e-8)
    assert is_rare.tolist() == [False, False, True]


@pytest.mark.filterwarnings("error")
def test_a_number_that_is_always_missing_does_no_harm():
    contexts = np.array([SPACE.context({"age": age}) for age in range(20)])
    sample = sample_of(contexts, np.arange(20) % 3, 1e-200 * contexts[:, 0], np.ones(20))
    means = fitting.fit(sample, np.ones((3, 1)), 2).means(contexts)
    np.testing.assert_allclose(1e200 * means[:, 0], range(20), atol=2)


def test_the_hierarchy_is_the_joint_posterior_mean():
    rng = np.random.default_rng(1)
    loadings = hierarchy.arm_loadings(3, np.array([[0.0], [1.0], [3.0]]))
    rows, arms, values = rng.normal(size=(40, 2)), rng.integers(3, size=40), rng.normal(size=40)
    grams = np.array([rows[arms == a].T @ rows[arms == a] for a in range(3)])
    xty = np.array([values[arms == a] @ rows[arms == a] for a in range(3)])
    variances = rng.uniform(0.1, 1, hierarchy.usual_variances(1).shape)
    moments = hierarchy.Moments(grams, xty, values @ values, 40.0)
    found = hierarchy.posterior(moments, loadings, np.arange(2), variances)
    between = np.eye(3), np.ones((3, 3)), np.outer(loadings[:, 1], loadings[:, 1])
    prior = sum(np.kron(each, np.diag(v[:2])) for each, v in zip(between, variances, strict=True))
    design = (np.eye(3)[arms, :, None] * rows[:, None]).reshape(40, 6)
    exact = np.linalg.solve(design.T @ design + np.linalg.inv(prior), design.T @ values)
    np.testing.assert_allclose(found.thetas.ravel(), exact, atol=5e-3)


def test_the_draws_follow_the_covariance_through_updates():
    rng = np.random.default_rng(2)
    _, sample = fitted(rng, np.ones((3, 1)))
    state = Driver(linear.recommended(), SPACE, 100).state
    state = state.learn(sample.actions[:40], sample.values[:40], sample.contexts[:40])

    def signs():
        return np.linalg.solve(state.roots[1], state.probes.reshape(-1, 3, 8)[:, 1, 1:])

    before, theta = signs(), state.thetas[1].copy()
    for context in sample.contexts[40:45]:
        state.update(1, 1.0, context)
    np.testing.assert_allclose(signs(), before, atol=1e-8)
    np.testing.assert_allclose(state.probes[:, 8], state.thetas[1], atol=1e-12)
    assert not np.allclose(theta, state.thetas[1])


def test_linucb_is_the_disjoint_model():
    _, sample = fitted(np.random.default_rng(3), np.ones((3, 1)))
    contexts, arms, values = sample.contexts, sample.actions, sample.values
    policy = linear.LinUCB(noise_sd=0.3, delta=0.1, regularization=2.0)
    state = Driver(policy, SPACE, 100).state.learn(arms[:30], values[:30], contexts[:30])
    rows = state.features.of(contexts)
    for row in range(30, 40):
        state.update(arms[row], values[row], contexts[row])
    for context, features in zip(contexts[40:80], rows[40:80], strict=True):
        indices = []
        for arm in range(3):
            own, rewards = rows[:40][arms[:40] == arm], values[:40][arms[:40] == arm]
            gram = own.T @ own + 2 * np.eye(len(features))
            radius = 2**0.5 + 0.3 * np.sqrt(np.linalg.slogdet(gram / 2)[1] + 2 * np.log(10))
            pull = np.linalg.solve(gram, features)
            indices.append(pull @ own.T @ rewards + radius * np.sqrt(pull @ features))
        assert state.select(None, context)[0] == np.argmax(indices)


@pytest.mark.slow
def test_the_default_learns_a_curve_within_an_interaction():
    problem = linear.Labelled(people(np.random.default_rng(0), 3000))
    assert final_regret(problem, linear.recommended(), 3000, 2).mean() < 0.12 * 3000
    compiled, plain = (
        final_regret(problem, linear.recommended(), 60, 1, compiled=each) for each in (True, False)
    )
    assert compiled == plain


@pytest.mark.slow
def test_lints_learns_a_linear_rule_in_raw_units():
    frame = people(np.random.default_rng(0), 2000)
    problem = linear.Labelled(frame.assign(label=frame.age > 50))
    assert final_regret(problem, linear.LinTS(), 2000, 1).mean() < 0.1 * 2000


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [("shuttle", 0.02), ("satimage", 0.18)])
def test_the_default_on_real_rows(name, most):
    problem = linear.Labelled(shared(f"contexts/{name}.csv"))
    assert final_regret(problem, linear.recommended(), len(problem), 1)[0] < most * len(problem)
