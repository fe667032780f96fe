"""Counts, recorded quantities and stopping times."""

import contextlib
import shutil
import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import Always, Random, arxiv, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, finite
from manyarms.core.sampling import Stream
from manyarms.simulation import simulate as simulating

COINS = finite.Bandit([0.3, 0.5, 0.6], ma.Bernoulli())


@pytest.mark.parametrize("compiled", [True, False])
def test_counts_account_for_the_regret_of_every_run(compiled):
    result = ma.simulate(COINS, finite.Thompson(), 300, 5, compiled=compiled)
    assert result.counts("Thompson").sum(axis=1).tolist() == [300] * 5
    np.testing.assert_allclose(
        result.counts("Thompson") @ COINS.gaps, result.regret("Thompson")[:, -1]
    )
    duels = ma.simulate(arxiv(), dueling.RUCB(), 300, 5, compiled=compiled)
    gaps = arxiv().matrix[0] - 0.5
    np.testing.assert_allclose(duels.counts("RUCB") @ gaps, duels.regret("RUCB")[:, -1])


def test_counts_are_padded_where_instances_differ_in_size():
    result = ma.simulate(lambda rng: finite.Bandit(np.zeros(rng.integers(2, 5))), Random(), 99, 9)
    assert result.counts("Random").shape == (9, 4)
    assert set((result.counts("Random") > 0).sum(axis=1)) == {2, 3, 4}


def test_counts_say_why_they_are_missing_and_a_smaller_rerun_has_them(monkeypatch, tmp_path):
    with pytest.raises(ma.InputError, match="finite set of arms"):
        ma.simulate(continuous.Garland(), Random(), 5, 1).counts("Random")
    monkeypatch.setattr(simulating, "MAX_COUNTS", 6)
    with pytest.raises(ma.InputError, match="more than the limit"):
        ma.simulate(COINS, Random(), 5, 3, out=tmp_path).counts("Random")
    ma.simulate(COINS, Random(), 5, 2, out=tmp_path)
    assert ma.load(tmp_path).counts("Random").sum() == 10


def test_a_quantity_is_read_at_each_checkpoint_and_changes_nothing():
    record = {
        "results": {"Thompson": lambda state: state.totals.counts.sum()},
        "known": lambda state: 1 if hasattr(state, "totals") else None,
    }
    policies = [finite.Thompson(), Random()]
    result = ma.simulate(COINS, policies, 500, 3, record=record)
    assert (result.recorded("Thompson", "results") == result.rounds).all()
    assert np.isnan(result.recorded("Random", "known")).all()
    assert result.curves().equals(ma.simulate(COINS, policies, 500, 3).curves())
    with pytest.raises(ma.InputError, match="did you mean 'results'"):
        result.recorded("Thompson", "result")


@ma.compiled
class Moving(NamedTuple):
    """Service moves it to a new array every 37 rounds."""

    rounds: np.ndarray

    def start(self, task):
        return self

    def select(self, rng, context):
        return 0, None

    def update(self, arm, reward, note):
        self.rounds[0] += 1

    def needs_service(self):
        return self.rounds[0] % 37 == 36

    def service(self):
        return Moving(self.rounds.copy())


@pytest.mark.parametrize("size", [1, 10_000])
def test_a_state_is_read_as_it_was_whatever_its_size_and_wherever_it_moves(size):
    record = {"rounds": lambda state: state.rounds[0]}
    result = ma.simulate(COINS, {"it": Moving(np.zeros(size))}, 300, 3, record=record, jobs=1)
    assert (result.recorded("it", "rounds") == result.rounds).all()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"x": lambda state: state.width}, r"record\['x'\] raised AttributeError.*some policies"),
        ({"x": lambda state: np.ones(2)}, "must give one number"),
        ({"x": {"random": len}}, "did you mean 'Random'"),
        ({"x": 3}, "record = "),
    ],
)
def test_a_bad_record_is_explained(record, message):
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(COINS, Random(), 5, 1, record=record)


class Patient(Always):
    """Stops after its third win."""

    def start(self, task):
        self.wins = 0
        return self

    def update(self, arm, reward, note):
        self.wins += reward

    def has_stopped(self):
        return self.wins >= 3


def test_a_stopping_time_is_the_round_of_the_deciding_result():
    record = {"wins": lambda state: state.wins}
    result = ma.simulate(
        COINS, [Patient(0), Random()], 9, 60, record={"wins": {"Patient": record["wins"]}}
    )
    enough = result.recorded("Patient", "wins") >= 3
    expected = np.where(enough[:, -1], enough.argmax(axis=1) + 1, np.nan)
    np.testing.assert_array_equal(result.stopping_times("Patient"), expected)
    assert 9 in expected and np.isnan(expected).any()
    with pytest.raises(ma.InputError, match=r"has_stopped\(\)"):
        result.stopping_times("Random")


@pytest.mark.slow
def test_an_elimination_stops_when_its_regret_does():
    problem, rounds = dueling.from_utilities([1.0, 0.2, 0.0], "linear"), range(1, 3001)
    result = ma.simulate(problem, {"it": dueling.InterleavedFilter()}, 3000, 5, checkpoints=rounds)
    np.testing.assert_array_equal(
        result.stopping_times("it"), result.regret("it").argmax(axis=1) + 1
    )


@pytest.mark.slow
def test_identify_stops_when_a_study_of_the_same_duels_is_decided():
    problem = dueling.from_utilities([1.0, 0.2, 0.0], "linear")
    result = ma.simulate(problem, dueling.Identify(), 400, 1, seed=3, compiled=False)
    study = ma.Study.create(None, problem.space, dueling.Identify(), seed=3)
    world, rng = problem.start(400), Stream(3, "environment").at_run(0)
    for _ in range(int(result.stopping_times("Identify")[0])):
        assert not (study.history().size and study.recommend().decided)
        ticket = study.ask()
        study.tell(ticket.id, world.respond(rng, tuple(map(int, ticket.action)), np.zeros(4)))
    assert study.recommend().decided


def test_all_three_are_saved_and_resumed(tmp_path):
    def run(runs, scale=1, **options):
        record = {"wins": lambda state: scale * state.wins}
        result = ma.simulate(COINS, {"it": Patient(0)}, 12, runs, record=record, **options)
        return result, measures(result)

    def measures(result):
        return result.counts("it"), result.recorded("it", "wins"), result.stopping_times("it")

    run(2, out=tmp_path, delay=2)
    for changes in ({"delay": 2}, {"delay": 3}, {"delay": 2, "batch": 4}, {"delay": 2, "scale": 5}):
        fresh, expected = run(6, **changes)
        np.testing.assert_equal(run(6, out=tmp_path, **changes)[1], expected)
        fresh.save(tmp_path / "saved")
        for loaded in (ma.load(tmp_path), ma.load(tmp_path / "saved")):
            np.testing.assert_equal(measures(loaded), expected)
            assert loaded.settings == fresh.settings


def test_format_1_is_read_untouched_and_migrated_whole_by_a_write(tmp_path):
    def rows():
        with contextlib.closing(sqlite3.connect(tmp_path / "runs.sqlite")) as connection:
            return set(connection.execute("SELECT key, run, seconds, regret, plays FROM runs"))

    shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path, dirs_exist_ok=True)
    before, old_rows = (tmp_path / "runs.sqlite").read_bytes(), rows()
    old = ma.load(tmp_path)
    assert (tmp_path / "runs.sqlite").read_bytes() == before
    with pytest.raises(ma.InputError, match="saved in format 1"):
        old.counts("fixed")
    ma.simulate(reference_instance(), {"fixed": Always(3)}, 10, 2, checkpoints=[5], out=tmp_path)
    assert ma.load(tmp_path).counts("fixed")[:, 3].tolist() == [10, 10] and old_rows < rows()
    old.save(tmp_path)
    assert ma.load(tmp_path).curves().equals(old.curves())
