import numpy as np

from manyarms.core.sampling import Stream, weighted_index


def test_a_run_starts_where_numpy_would_jump_to():
    stream = Stream(3, "environment")
    jumped = np.random.Generator(stream.at_run(0).bit_generator.jumped(7))
    np.testing.assert_array_equal(stream.at_run(7).random(4), jumped.random(4))


def test_seeds_parties_and_runs_all_differ():
    firsts = {
        Stream(seed, party).at_run(run).random()
        for seed in range(3)
        for party in ("environment", "policy RUCB")
        for run in range(3)
    }
    assert len(firsts) == 18


def test_weighted_index_follows_the_weights_and_skips_zeros():
    rng, chances = np.random.default_rng(0), np.array([0.0, 0.2, 0.0, 0.79, 0.0])
    counts = np.bincount([weighted_index(rng, chances) for _ in range(10_000)], minlength=5)
    np.testing.assert_allclose(counts / 10_000, [0, 0.2, 0, 0.8, 0], rtol=0.06)


def test_spawned_generators_belong_to_their_run():
    stream = Stream(0, "instance")
    first, second, again = (stream.at_run(run).spawn(1)[0].random() for run in (1, 2, 1))
    assert first == again != second
