import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import jaxrl
from jaxrl.core.rollouts import Agent
from jaxrl.envs import bridge
from jaxrl.envs.bridge import auctions
from jaxrl.envs.bridge.deals import hands_of
from jaxrl.envs.bridge.notation import deal_text

KEY = jax.random.key(0)
DEALS = bridge.own_deals()[:16]


def calls(text):
    return [bridge.action_id(name) - 52 for name in text.split()]


def low_calls(observation, mask, key):
    """Long auctions, with many doubles."""
    cheap = mask & (jnp.cumsum(mask) <= 4)
    return jax.random.categorical(key, jnp.where(cheap, 1.0 * (jnp.arange(38) == 0), -jnp.inf))


@pytest.fixture(scope="module")
def played():
    env = jaxrl.make("bridge-bidding", deals=DEALS)
    return jax.device_get(jaxrl.rollout(env, low_calls, KEY, num_envs=64, num_steps=60))


def test_the_whole_game_sees_and_allows_the_same(played):
    first = jax.tree.map(lambda leaf: leaf[0], played.state)
    deals = first.deal.argsort(1).reshape(-1, 4, 13).mT.reshape(-1, 52)
    live = np.cumsum(played.state.done, 0) <= played.state.done  # each env's first episode
    so_far = np.where(live & (np.arange(60)[:, None] < 9), played.action[..., 0] + 52, -1).T
    whole = jax.vmap(bridge.replay)(np.c_[deals, so_far], first.dealer, first.vul_ns, first.vul_ew)
    game, rows = jaxrl.make("bridge"), live[9]
    assert rows.sum() > 20
    seen, legal = jax.vmap(game.observe)(whole)["auction"], jax.vmap(game.action_mask)(whole)
    np.testing.assert_array_equal(played.observation[9, rows, 0], seen[rows])
    np.testing.assert_array_equal(played.mask[9, rows, 0], legal[rows, 52:])


def test_an_observation_gives_its_calls_back(played):
    found = np.asarray(jax.jit(jax.vmap(auctions.calls_in))(played.observation[59, :, 0]))
    counts = np.where(played.state.done[58], 0, played.state.num_calls[58])
    assert counts.max() > 20 and {1, 2} <= {*found.ravel()}
    for row, count in enumerate(counts):
        assert found[row].tolist() == [
            *played.action[59 - count : 59, row, 0],
            *[-1] * (319 - count),
        ]


@pytest.mark.parametrize(
    ("auction", "points", "imps"),
    [
        ("Pass Pass Pass Pass", 0, -12),
        ("1H Pass 2H Pass 4H Pass Pass Pass", 620, 0),  # North named hearts first
        ("Pass Pass 1H Pass 4H X Pass Pass Pass", -200, -13),  # South takes a trick less
        ("Pass 1S X XX Pass Pass Pass", 200, -9),  # East is not vulnerable
        ("1H 1C", 7600, 24),
    ],
)
def test_contracts_are_scored_from_the_table(auction, points, imps):
    table = np.array([[6, 6, 10, 6, 6], [6, 6, 3, 6, 6], [6, 6, 9, 6, 6], [6, 6, 3, 6, 6]])
    deal = bridge.Deals.from_arrays(DEALS.holder[:1], table[None], 0, vul_ns=True, vul_ew=False)
    for reward, expected in (("points", points), ("imps", imps)):
        env = jaxrl.make("bridge-bidding", deals=deal, reward=reward)
        state = env.reset(KEY)
        for call in calls(auction):
            assert not state.done and not state.reward.any()
            state = env.step(state, call)
        assert state.terminated and state.forfeited == (points == 7600) and state.score == points
        assert state.reward.tolist() == [expected, -expected] * 2


def test_symmetries_move_the_table_with_the_suits():
    env = jaxrl.make("bridge-bidding", deals=DEALS[:1], symmetries=True)
    states = jax.device_get(jax.jit(jax.vmap(env.reset))(jax.random.split(KEY, 400)))

    def suits(holder, tricks):
        pairs = [(*holder[suit::4], *tricks[:, suit]) for suit in range(4)]
        return (*sorted(pairs), *tricks[:, 4])

    deals = np.asarray(states.deal)
    assert {*map(suits, deals, states.tricks)} == {suits(DEALS.holder[0], DEALS.tricks[0])}
    assert len(np.unique(deals, axis=0)) == 24
    assert len({*zip(states.dealer, states.vul_ns, states.vul_ew, strict=True)}) == 16


def test_tables_and_par_are_those_of_dds():
    endplay = pytest.importorskip("endplay", reason="needs endplay: pip install '.[dds]'")
    deals = bridge.own_deals()
    np.testing.assert_array_equal(deals.holder, bridge.Deals.random(3200, 2026).holder)
    np.testing.assert_array_equal(bridge.solve_tables(deals.holder[:1]), deals.tricks[:1])
    table = endplay.dds.calc_dd_table(endplay.types.Deal(deal_text(hands_of(deals.holder[0]))))
    assert table[endplay.types.Denom.hearts, endplay.types.Player.east] == deals.tricks[0, 1, 2]

    expected = []
    for tricks, dealer, sides in zip(
        deals.tricks, deals.dealer, deals.vul_ns + 2 * deals.vul_ew, strict=True
    ):
        for strain, column in enumerate(tricks.T[[3, 2, 1, 0, 4]]):
            table._data.resTable[strain][:] = column.tolist()
        vulnerable = endplay.types.Vul.find(("none", "ns", "ew", "both")[sides])
        expected.append(endplay.dds.par(table, vulnerable, endplay.types.Player(dealer)).score)
    found = jax.vmap(bridge.par_score)(deals.tricks, deals.dealer, deals.vul_ns, deals.vul_ew)
    np.testing.assert_array_equal(found, expected)


def test_written_tables_come_back(tmp_path):
    # The last has only 0, 1 and 10 or more, like those in which other programs put fillers.
    deals = bridge.own_deals()[[0, 1, 2, 2171]]
    deals.tricks[1, 2], deals.tricks[2] = -1, -1
    bridge.write_pbn(deals, tmp_path / "deals.pbn")
    again = bridge.read_deals(tmp_path / "deals.pbn")
    for name in ("holder", "tricks", "dealer", "vul_ns", "vul_ew"):
        np.testing.assert_array_equal(getattr(again, name), getattr(deals, name))


def opens_no_trump(observation, mask, key):
    return jnp.where(mask[7], 7, 0)


def passes(observation, mask, key):
    return 0


def test_a_match_is_scored_at_two_tables():
    # At one table the first of North and South to speak plays 1NT; at the other, of East and West.
    rows, expected = np.arange(16), 0
    for side, vulnerable in enumerate((DEALS.vul_ns, DEALS.vul_ew)):
        declarer = (DEALS.dealer + (DEALS.dealer + side) % 2) % 4
        expected += bridge.duplicate_score(1, 4, 0, vulnerable, DEALS.tricks[rows, declarer, 4])
    match = bridge.bidding_match(opens_no_trump, passes, DEALS)
    np.testing.assert_array_equal(match.imps, bridge.imps(expected))

    def in_numpy(observation, mask, seat, so_far):
        assert so_far.shape[1] < 6 and {*so_far.ravel()} <= {0, 7}
        np.testing.assert_array_equal(mask[:, 7], ~so_far.any(1))
        heard.update(seat)
        return 7 * mask[:, 7]

    heard = set()
    swapped = bridge.bidding_match(passes, bridge.NumpyBidder(in_numpy), DEALS)
    np.testing.assert_array_equal(swapped.imps, -match.imps)
    assert heard == {0, 1, 2, 3}

    logged = np.asarray(jax.vmap(jax.vmap(auctions.calls_so_far))(match.states))[..., :6].copy()
    np.testing.assert_array_equal(bridge.logged_match(logged, DEALS).imps, match.imps)
    logged[1, 3, 3] = 2
    with pytest.raises(jaxrl.InputError, match=r"calls\[1, 3\] is not a legal"):
        bridge.logged_match(logged, DEALS)


@pytest.mark.slow
def test_a_numpy_bidder_plays_many_matches_at_once():
    team = bridge.NumpyBidder(lambda observation, mask, seat, so_far: 7 * mask[:, 7])
    keys = jax.random.split(KEY, 3)
    imps = jax.vmap(lambda key: bridge.bidding_match(team, low_calls, DEALS, key).imps)(keys)
    expected = [bridge.bidding_match(opens_no_trump, low_calls, DEALS, key).imps for key in keys]
    np.testing.assert_array_equal(imps, expected)


class Wavering(Agent):
    """Like a tile-coded policy, it has `greedy` and no network. Its likeliest call is a pass."""

    greedy: bool = struct.field(pytree_node=False, default=False)

    def decide(self, memory, view, noise):
        return memory, 7 * view.mask[..., 7] * (not self.greedy), None


@pytest.mark.slow
def test_any_trained_policy_samples_only_with_a_key():
    assert not bridge.bidding_match(Wavering(), passes, DEALS).imps.any()
    assert bridge.bidding_match(Wavering(), passes, DEALS, KEY).imps.any()


@pytest.mark.slow
def test_illegal_calls_are_reported():
    with pytest.warns(UserWarning, match="32 tables were forfeited"):
        match = bridge.bidding_match(lambda *_: 52, passes, DEALS)
    assert (match.imps == -24).all()


@pytest.mark.slow
def test_a_policy_for_the_whole_game_makes_its_own_calls():
    env = jaxrl.make("bridge", observation="features")
    policy = jaxrl.algorithms.Policy.create(KEY, env, jaxrl.networks.BridgeNetwork((8,), 2))
    head = policy.params["trunk"]["calls"]
    head["kernel"] *= 300  # or it would always pass
    final = jax.tree.map(lambda x: x[0], bridge.bidding_match(policy, policy, DEALS).states)
    found = np.asarray(jax.vmap(auctions.calls_so_far)(final))
    dealt = DEALS.holder.argsort(1).reshape(-1, 4, 13).mT.reshape(-1, 52)
    start = jax.vmap(bridge.replay)(dealt, DEALS.dealer, DEALS.vul_ns, DEALS.vul_ew)
    own = jaxrl.rollout(env, policy.replace(greedy=True), KEY, num_steps=8, state=start)
    made = found[:, :8] >= 0
    assert len({*found.ravel()}) > 4
    chex.assert_trees_all_equal(found[:, :8][made].astype(int), own.action[..., 0].T[made] - 52)


@pytest.mark.parametrize(
    ("deals", "message"),
    [
        ("deals.pbn", "must come from bridge.read_deals"),
        (DEALS[:0], "there are no deals"),
        (dataclasses.replace(DEALS, tricks=DEALS.tricks * 0 - 1), "16 of the 16 deals have no"),
    ],
)
def test_unusable_deals_are_refused(deals, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.make("bridge-bidding", deals=deals)


@pytest.mark.slow
def test_pgx_observes_and_numbers_calls_alike(played):
    pgx = pytest.importorskip("pgx.bridge_bidding", reason="needs Pgx: pip install '.[pgx]'")
    step, observe = jax.jit(pgx._step), jax.jit(pgx._observe)
    cards = np.argsort(pgx._convert_card_pgx_to_openspiel(np.arange(52)))
    for row in range(8):
        ours = jax.tree.map(lambda leaf, row=row: leaf[0, row], played.state)
        theirs = pgx.State(
            _shuffled_players=jnp.arange(4),
            _hand=jnp.asarray(cards[np.argsort(ours.deal)], jnp.int32),
            _vul_NS=ours.vul_ns,
            _vul_EW=ours.vul_ew,
            **dict.fromkeys(("_dealer", "current_player"), ours.dealer),
        )
        for time in range(played.state.done[:, row].argmax()):
            theirs = step(theirs, played.action[time, row, 0])
            seen = observe(theirs, theirs.current_player)
            np.testing.assert_array_equal(seen, played.observation[time + 1, row, 0])
            np.testing.assert_array_equal(theirs.legal_action_mask, played.mask[time + 1, row, 0])
