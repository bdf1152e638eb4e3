"""Agreement with values recorded from RLPark and from SwiftTD's authors' code."""

import jax
import numpy as np
import pytest

from jaxrl.algorithms import td
from tests.algorithms.td.streams import as_dense, assert_close, recorded

TOLERANCE = {"float32": 1e-4, "float64": 1e-10}
FIELDS = ("weights", "alpha", "meta_trace", "normalizer", "trace")
DENSE = ["default", "episodic", "td0_scaled", "floor", "reset", "amax", "random_walk"]
SPARSE = ["accumulating", "hashed_reset", "replacing", "amax", "max_length", "stock_small_alpha"]


def learner_of(kind, record, **options):
    size = record["trace_param"]
    traces = {
        "accumulating": td.Accumulating(),
        "replacing": td.Replacing(),
        "amax": td.AMax(size),
        "max_length": td.MaxLength(int(size)),
    }
    names = "gamma", "lam", "init_alpha", "mu", "tau", "threshold"
    return kind(trace=traces[record["trace_kind"]], **{n: record[n] for n in names}, **options)


def stream_of(record):
    return td.Transition(record["x"], record["reward"], record["x_next"], record["first"])


def assert_replays(learner, record, stream, tolerance):
    """One step at a time, so that records of one size share their compiled code."""
    state, infos, snapshots = learner.init(record["num_features"], 9), [], []
    columns = stream.x, stream.reward, stream.x_next, stream.first
    for step, index in enumerate(record["reset_index"]):
        if index >= 0:
            state = learner.reset_weights(state, index)
        state, info = learner.update(state, td.Transition(*(column[step] for column in columns)))
        infos.append(info)
        if step + 1 in record["snapshot_steps"]:
            snapshots.append(state)
    for name in ("td_error", "prediction", "overshoot"):
        assert_close([float(getattr(info, name)) for info in infos], record[name], tolerance, name)
    for name in FIELDS:
        for snapshot, expected in zip(snapshots, record[name], strict=True):
            assert_close(getattr(snapshot, name), expected, tolerance, name)
    assert state.num_skipped == 0


@pytest.mark.parametrize("name", DENSE)
def test_dense_records(name, dtype):
    record = recorded(f"dense_{name}")
    assert_replays(learner_of(td.AutostepTD, record), record, stream_of(record), TOLERANCE[dtype])


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_records(name, dtype):
    record = recorded(f"sparse_{name}")
    learner = learner_of(td.SparseAutostepTD, record, trace_steps=181)  # one shape for all
    assert_replays(learner, record, stream_of(record), TOLERANCE[dtype])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["accumulating", "hashed_reset"])
def test_the_default_ring_loses_nothing(name, float64):
    record = recorded(f"sparse_{name}")
    assert_replays(learner_of(td.SparseAutostepTD, record), record, stream_of(record), 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("name", SPARSE)
def test_the_dense_learner_matches_the_sparse_records(name, float64):
    record = recorded(f"sparse_{name}")
    stream = as_dense(stream_of(record), record["num_features"])
    assert_replays(learner_of(td.AutostepTD, record), record, stream, 1e-10)


@pytest.mark.parametrize("name", ["dense_random_walk", "sparse_stock_small_alpha"])
def test_plain_td(name, dtype):
    record = recorded(name)
    size, stream = record["num_features"], stream_of(record)
    settings = {key: record[key] for key in ("gamma", "lam", "threshold")}
    learner = td.TD(alpha=record["init_alpha"], **settings)
    _, info = learner.run(
        learner.init(size), as_dense(stream, size) if "sparse" in name else stream
    )
    assert_close(info.td_error, record["plain_td_error"], TOLERANCE[dtype])


def test_supervised_autostep(dtype):
    record, learner = recorded("supervised_autostep"), td.Autostep()
    state, info = learner.run(learner.init(8), td.Transition(record["x"], record["target"], None))
    assert_close(info.td_error, record["error"], TOLERANCE[dtype])
    assert_close(state.weights, record["weights"], TOLERANCE[dtype])
    assert_close(state.alpha, record["alpha"], TOLERANCE[dtype])


def test_swift_td(dtype):
    record = recorded("swifttd")  # in float32, so 1e-4 is the bound in either precision
    x, reward, expected = (record.pop(name) for name in ("x", "reward", "prediction"))

    def step(state, data):
        # The authors' step returns the value of the new features before it learns.
        return learner.update(state, data)[0], learner.predict(state, data.x_next)

    learner = td.SwiftTD(**record)
    _, values = jax.lax.scan(
        step, learner.init(8), td.Transition(x[:-1], reward[1:], x[1:], np.zeros(len(x) - 1, bool))
    )
    assert_close(values, expected[1:], 1e-4)


def test_verifier(dtype):
    record = recorded("verifier")
    verifier = td.Verifier(gamma=record["gamma"], precision=record["precision"])
    _, verdict = verifier.run(
        verifier.init(), record["prediction"], record["reward"], end=record["end"]
    )
    np.testing.assert_array_equal(verdict.valid, record["valid"])
    assert_close(verdict.error, record["error"], TOLERANCE[dtype])


@pytest.mark.parametrize("hashing", [None, "murmur", "unh"])
def test_tile_coding(hashing, dtype):
    record = recorded("tile_coding")
    coder = td.TileCoder.from_ranges(
        record["low"],
        record["high"],
        td.Tilings(resolution=10, count=8, inputs=(0, 1)),
        td.Tilings(resolution=5, count=4, independent=True),
        hashing=hashing,
        hash_size=hashing and 4096,
    )
    np.testing.assert_array_equal(coder(record["inputs"]), record[hashing or "plain"])
    assert (coder.num_features, coder.num_active) == (
        record["num_features"][int(bool(hashing))],
        21,
    )
