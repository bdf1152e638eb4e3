from unittest import mock

import numpy as np
import pytest

from experiments.benchmarks import answers, floors, rice_numpy
from experiments.benchmarks import rice as rice_cases
from experiments.benchmarks.timing import Work, median_ratio, race
from jaxrl.envs import rice
from tests.probes import DATA


def test_the_numpy_baseline_does_the_originals_work():
    trace = np.load(DATA / "rice" / "random.npz")
    steps = rice_numpy.play(rice.load_calibration(), trace["actions"])
    rewards, features = map(np.array, zip(*steps, strict=True))
    np.testing.assert_allclose(rewards, trace["rewards"], atol=1e-3)
    later = trace["feature_steps"] > 0
    observed = features[trace["feature_steps"][later] - 1]
    np.testing.assert_allclose(observed, trace["features"][later], atol=1e-3)


def test_a_race_gives_steps_per_unit_of_its_clock():
    ticks = []
    works = {"quick": Work(lambda: ticks.append(1), 10), "slow": Work(lambda: ticks.append(4), 10)}
    rates = race(works, lambda: sum(ticks), rounds=2, seconds=6)
    assert rates == {"quick": [10, 10], "slow": [2.5, 2.5]}
    assert median_ratio(*rates.values()) == 4


def test_the_floor_is_the_slower_of_arithmetic_and_copying():
    needs = floors.ppo_needs(floors.weights([4, 8, 2]), epochs=3)._replace(bytes=100)
    assert needs.operations == 2 * 48 * 10
    assert floors.floor_rate(needs, matmul=9600, copy=1e6) == 10
    assert floors.floor_rate(needs, matmul=1e9, copy=200) == 2


def test_an_answer_is_the_first_whole_row_that_is_good_enough(tmp_path):
    (tmp_path / "metrics.csv").write_text("update,hypervolume\n1,\n2,5.8e6\n3,5.9e6\n4,9e9")
    (tmp_path / "summary.json").write_text('{"hypervolume": 5.9e6}')
    ended = mock.Mock(**{"poll.return_value": 0, "wait.return_value": 0})
    answer = next(x for x in answers.ANSWERS["answers"] if x.stop)
    assert answers.watch(answer, ended, tmp_path)[1:] == (5.8e6, True)
    beyond = answer._replace(stop=lambda row: float(row["hypervolume"] or 0) > 6e6)
    assert answers.watch(beyond, ended, tmp_path)[1:] == (5.9e6, False)


@pytest.mark.slow
def test_the_rows_that_borrow_from_a_command_do_their_work():
    _, info = rice_cases.training(2).run()
    assert info.env_steps == 2 * 20
    quantiles, _ = rice_cases.ensemble(100).run()
    assert 4 < quantiles[0, 1] < 6  # the median warming, in °C
