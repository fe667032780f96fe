import numpy as np
import pytest
from problems.vote_designs import luckiest_pair

import manyarms as ma
from manyarms.inference.duels import stopping
from manyarms.inference.duels.best_item import Standard, duel_verdict
from manyarms.inference.duels.betting import (
    fitted,
    head_to_head,
    log_wealth,
    tallied,
    tallied_by_input,
)


def verdict(results, items, available=None, confidence=0.95, tolerance=0.02, **more):
    first, second, scores = np.array(results, float).reshape(-1, 3).T
    available = np.ones(items, bool) if available is None else np.array(available)
    indices = first.astype(np.int64), second.astype(np.int64)
    tally = tallied(*indices, scores, items)
    return duel_verdict(tally, fitted(tally), available, Standard(confidence, tolerance, **more))


def games(item, rival, wins, losses, ties=0):
    """That many in each seat."""
    scores = [1.0] * wins + [0.0] * losses + [0.5] * ties
    return [(item, rival, s) for s in scores] + [(rival, item, 1 - s) for s in scores]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_first_results_give_an_uncertain_answer(count):
    found = verdict([(2, 0, 1.0), (1, 2, 0.0)][:count], 3)
    assert found.items[0] == (2 if count else 0)
    assert (found.decided, found.interval) == (False, (0.0, 1.0))
    assert found.remaining > 10


def test_decides_once_every_rival_is_beaten():
    results = games(1, 0, 80, 20) + games(0, 2, 80, 20)
    assert not verdict(results, 3).decided
    found = verdict(results + games(1, 2, 30, 2), 3)
    assert (found.items[0], found.decided, found.remaining) == (1, True, 0)
    assert 0.65 < found.interval[0] < found.estimate < found.interval[1] < 0.92
    assert found.estimate == pytest.approx(0.8, abs=0.01)


def test_only_available_items_count():
    results = games(1, 0, 80, 20) + games(0, 2, 80, 20)
    found = verdict(results, 3, [True, False, True])
    assert (found.items[0], found.decided) == (0, True)
    assert verdict(results, 3, [False, False, True]).items[0] == 2


def test_the_condorcet_winner_is_named_though_another_is_stronger():
    results = games(0, 1, 120, 80)
    for weak in (2, 3, 4):
        results += games(0, weak, 120, 80) + games(1, weak, 195, 5)
    found = verdict(results, 5)
    assert (found.items[0], found.decided) == (0, True)


def test_a_cycle_is_never_decided():
    found = verdict(games(0, 1, 80, 20) + games(1, 2, 80, 20) + games(2, 0, 80, 20), 3)
    assert (found.decided, found.remaining) == (False, None)


def test_a_favoured_seat_proves_nothing():
    results = [(0, 1, 1.0)] * 700 + [(0, 1, 0.0)] * 300
    assert not verdict(results, 2).decided
    found = verdict(results + [(1, 0, 1.0)] * 70 + [(1, 0, 0.0)] * 30, 2)
    assert not found.decided
    assert found.estimate == pytest.approx(0.5, abs=0.01)


def test_equal_items_are_decided_within_the_tolerance_and_ties_speed_that():
    assert not verdict(games(0, 1, 250, 250), 2).decided
    assert verdict(games(0, 1, 0, 0, ties=500), 2).decided
    found = verdict(games(0, 1, 2500, 2500), 2)
    assert found.decided
    assert found.interval[0] < 0.5 < found.interval[1]


def test_evidence_is_a_fair_bet():
    """At the boundary the wealth keeps a mean of 1, over every outcome of six games."""
    outcomes = np.indices([3] * 6).reshape(6, -1).T
    chances = np.array([0.33, 0.3, 0.37])[outcomes].prod(axis=1)
    wealth = [np.exp(log_wealth(*np.bincount(row, minlength=3), 0.48, 0.02)) for row in outcomes]
    assert chances @ wealth == pytest.approx(1.0)


def test_a_bulk_tally_equals_single_results():
    rng = np.random.default_rng(0)
    first, scores = rng.integers(4, size=200), rng.choice([0, 0.2, 0.5, 0.8, 1], 200)
    second = (first + rng.integers(1, 4, size=200)) % 4
    results = head_to_head(4)
    for result in zip(first, second, scores, strict=True):
        results.add(*result)
    np.testing.assert_allclose(tallied(first, second, scores, 4).counts, results.counts)


@pytest.mark.parametrize("setting", [{"confidence": 95}, {"tolerance": -0.1}, {"tolerance": 0.5}])
def test_refuses_impossible_terms(setting):
    with pytest.raises(ma.InputError, match=next(iter(setting))):
        verdict([], 2, **setting)


def star(items, wins, losses):
    return [game for rival in range(1, items) for game in games(0, rival, wins, losses)]


def test_a_clear_leader_needs_no_more_among_many_items_than_among_few():
    assert all(verdict(star(items, 34, 17), items).decided for items in (6, 20, 200))
    assert not verdict(star(200, 34, 17), 200, pairs_apart=False).decided
    assert not verdict(star(20, 32, 19), 20).decided


@pytest.mark.parametrize("items", [10, 11, 40])
def test_the_shares_of_all_wrong_items_add_up_to_at_most_one(items):
    """A share is the weight of the item's bets when it is known who beats it."""
    rng, part, decay = np.random.default_rng(0), stopping._EQUAL_PART, stopping._DECAY
    for _ in range(300):
        upsets = np.triu(rng.random((items, items)) < rng.random() ** 3, 1)
        upsets[0, 2] = rng.random() < 0.5
        losses = (np.triu(~upsets, 1) + upsets.T).sum(axis=0)
        shares = part / items + (1 - part) / stopping._LANDAU * decay ** (losses - 1.0)
        assert shares[losses > 0].sum() <= 1 + 1e-12


def test_a_retired_item_that_was_not_passed_raises_the_bar():
    results = games(0, 1, 34, 17)
    assert verdict(results, 2).decided
    assert not verdict(results, 8, [True, True] + [False] * 6).decided
    assert verdict(star(6, 45, 14), 6, [True, True] + [False] * 4).decided


def test_keeping_only_the_luckiest_pair_is_rarely_wrong():
    rng, scale = np.random.default_rng(0), fitted(head_to_head(30))
    cases = (luckiest_pair(rng) for _ in range(150))
    found = [duel_verdict(tally, scale, left, Standard(0.95, 0.02)) for tally, left in cases]
    assert sum(each.decided for each in found) <= 7


def test_the_best_few_must_each_pass_all_the_rest_but_not_each_other():
    results = [game for item in (3, 1) for rival in (0, 2) for game in games(item, rival, 60, 15)]
    found = verdict(results + games(3, 1, 3, 2), 4, top=2)
    assert (found.items, found.decided, found.remaining) == ([3, 1], True, 0)
    assert not verdict(results, 4).decided
    found = verdict(results[:-150], 4, top=2)
    assert not found.decided
    assert np.count_nonzero(found.to_go) == 1
    assert verdict(results, 4, top=4).decided


def test_an_input_counts_once_for_a_pair_with_its_seats_alike():
    votes = [(0, 1, 1, 0)] * 9 + [(1, 0, 1, 0)] + [(1, 0, 0, 1)] * 5 + [(0, 2, 1, 1)]
    first, second, scores, inputs = np.array(votes).T
    counts = tallied_by_input(first, second, 1.0 * scores, 3, inputs).counts
    assert counts[0, 1].tolist() == [0, 0.5, 0]
    assert counts[1, 0].tolist() == [1, 0.5, 0]
    assert counts[0, 2].tolist() == [0, 0, 1]
