import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxrl.envs import bridge
from jaxrl.envs.bridge import BeliefData
from tests.envs.bridge import games
from tests.envs.bridge.games import SUITS_DEAL, actions, conditions

KEY = jax.random.key(0)
CONTRACT = SUITS_DEAL + actions("1NT Pass Pass Pass")


@pytest.fixture(scope="module")
def source():
    """Random whole games, with their dealers and vulnerabilities."""
    data = games.random_games()
    return data["trajectories"], *conditions(data)


@pytest.fixture(scope="module")
def data(source):
    return BeliefData.from_trajectories(*source, observer=0)


def test_the_encoder_agrees_with_stepping_at_any_prefix_and_seat(source, data):
    random = np.random.default_rng(0)
    num_calls = np.minimum(random.integers(0, 30, len(data)), data.num_calls)
    states = games.replay(games.cut(source[0], 52 + num_calls), *source[1:])
    to_act = np.where(states.terminated, source[1], states.current_player).astype(np.int8)
    assert_array_equal(data.at(num_calls).observer, to_act)

    observer = random.integers(4, size=len(data)).astype(np.int8)
    samples = data.at(num_calls, observer).all_data()
    assert_array_equal(samples["s"], games.observe(states, observer)["auction"])
    others = (observer[:, None] + [1, 2, 3]) % 4
    hands = np.take_along_axis(np.asarray(states.hands), others[..., None], 1)
    assert_array_equal(samples["belief"], hands.reshape(-1, 156))


class TestBatches(chex.TestCase):
    @pytest.fixture(autouse=True)
    def five_samples(self, data):
        self.data, self.samples = data[:5], games.take(data.all_data(), slice(5))

    @chex.variants(with_jit=True, without_jit=True)
    def test_batches_wrap_round_inside_a_scan(self):
        @self.variant
        def three_batches(data):
            return jax.lax.scan(lambda cursor, _: data.next_batch(cursor, 3)[::-1], 0, length=3)

        cursor, batches = three_batches(self.data)
        assert cursor == 4
        rows = np.array([[0, 1, 2], [3, 4, 0], [1, 2, 3]])
        chex.assert_trees_all_equal(batches, games.take(self.samples, rows))


def test_a_batch_may_be_larger_than_the_data(data):
    batch, cursor = data.next_batch(599, 700, np.uint8)
    assert cursor == 99 and batch["s"].dtype == np.uint8
    expected = games.take(data.all_data(), (599 + np.arange(700)) % 600)
    chex.assert_trees_all_equal(batch, expected)


def test_shuffling_keeps_each_sample_whole(data):
    before, after = (np.hstack([*each.all_data().values()]) for each in (data, data.shuffle(KEY)))
    assert (before != after).any(1).mean() > 0.9
    assert sorted(map(bytes, before)) == sorted(map(bytes, after))


def test_a_split_keeps_each_deal_on_one_side(source):
    deals = source[0][:100, :52].reshape(-1, 13, 4)
    same = [deals, deals[:, ::-1], np.roll(deals, 1, axis=2)]  # reordered, and rotated
    rows = np.concatenate(same * 2).reshape(-1, 52)
    padded = np.full_like(source[0], -1)
    padded[:, :52] = rows
    train, test = BeliefData.from_trajectories(padded, observer=0).split(KEY, 0.2)
    boards = bridge.Boards.from_trajectories(padded).split(KEY, 0.2)
    assert (len(train), len(test)) == tuple(map(len, boards)) == (480, 120)

    def hands(part):
        return {bytes(hand) for hand in np.asarray(part.all_data()["belief"]).reshape(-1, 52)}

    assert not hands(train) & hands(test)
    assert np.bincount(boards[1].deal_id).tolist() == [6] * 20


def test_a_million_games_fit_in_a_quarter_of_a_gigabyte():
    shapes = jax.eval_shape(BeliefData.from_trajectories, jax.ShapeDtypeStruct((10**6, 92), "int8"))
    assert sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes)) < 0.25e9


@pytest.mark.slow
def test_many_rows_are_checked_and_encoded_in_pieces(source, data):
    rows = np.arange(9001) % 600
    trajectories, *others = games.take(source, rows)
    many = BeliefData.from_trajectories(trajectories, *others, observer=0)
    chex.assert_trees_all_equal(many.all_data(bool), games.take(data.all_data(bool), rows))
    trajectories[9000, 52] = 54
    with pytest.raises(ValueError, match="row 9000: the action 54 at index 52 is illegal"):
        BeliefData.from_trajectories(trajectories, *others)


@pytest.mark.slow
def test_building_jits_and_takes_lists_and_boards():
    rows = [CONTRACT + actions("D2"), SUITS_DEAL + actions("1C"), SUITS_DEAL + [52] * 4]
    boards = bridge.Boards.from_trajectories(rows)
    expected = BeliefData.from_trajectories(rows[:2])
    assert expected.observer.tolist() == [1, 1] and expected.num_calls.tolist() == [4, 1]
    with pytest.warns(UserWarning, match="left out 1 passed-out"):
        chex.assert_trees_all_equal(BeliefData.from_boards(boards), expected)
    traced = jax.jit(BeliefData.from_trajectories)(boards.trajectories[:2])
    closed_over = jax.jit(lambda: BeliefData.from_trajectories(rows[:2]))()
    chex.assert_trees_all_equal(traced.all_data(), closed_over.all_data(), expected.all_data())
    assert BeliefData.from_trajectories([SUITS_DEAL], dealer=2).observer.tolist() == [2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (SUITS_DEAL + [52] * 4, "row 7: the board was passed out"),
        (SUITS_DEAL[:50], "row 7: the deal has only 50 cards"),
        (CONTRACT + actions("C2"), "row 7: the action 0 at index 56 is illegal"),
    ],
)
def test_a_bad_row_is_named(source, row, message):
    rows = np.full_like(source[0], -1)
    rows[:, :56], rows[7] = CONTRACT, -1
    rows[7, : len(row)] = row
    with pytest.raises(ValueError, match=message):
        BeliefData.from_trajectories(rows)


def test_bad_arguments_are_refused(data):
    for call, message in [
        (lambda: BeliefData.from_trajectories([]), "number of trajectories"),
        (lambda: BeliefData.from_trajectories(np.array(CONTRACT)), r"\[boards, length\]"),
        (lambda: BeliefData.from_trajectories([CONTRACT], dealer=[0, 1]), "one value or 1"),
        (lambda: data.at(observer=4), "observer must be a seat"),
        (lambda: data.at(-1), "num_calls must be"),
        (lambda: data.next_batch(0, 0), "batch_size must be"),
        (lambda: data.split(KEY, 2), "test_fraction must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(IndexError):
        data[600]
