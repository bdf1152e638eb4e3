import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from experiments import bridge_opponents
from jaxrl.analysis.bridge import bidders, inference, trick_estimates
from jaxrl.envs import bridge
from jaxrl.networks import auction_facts, bfloat16
from jaxrl.workflows.bridge import positions

KEY = jax.random.key(0)


def position(hand, auction, seat):
    return positions.position(hand, seat, positions.read_auction(auction, "N"), "None")


def test_facts_tell_the_last_call_from_earlier_ones():
    state = position("AQ73.K4.KJ5.A962", "1C 1S 2H X XX Pass 3S X Pass Pass", 2)
    bits = bridge.Bridge().observe(state)["auction"][None].astype(float)
    (facts,) = bits @ auction_facts.WEIGHTS > auction_facts.LIMITS
    np.testing.assert_array_equal(
        facts, bfloat16.product(bits, auction_facts.WEIGHTS)[0] > auction_facts.LIMITS
    )
    assert facts[:21].sum() + 3 == 17 and facts[21:49].reshape(4, 7).sum(1).tolist() == [4, 3, 2, 4]
    own = facts[52:72].reshape(5, 4).T  # bid, doubled, bid first, bid last
    assert [np.flatnonzero(row).tolist() for row in own] == [[2, 3], [], [2], [3]]
    assert facts[-4:].tolist() == [True, False, True, False]  # doubled now; redoubled earlier


@pytest.mark.parametrize("transposed", [False, True])
def test_rounded_products_have_the_usual_gradients(transposed):
    left, right, weights = np.random.default_rng(0).integers(-9, 9, (3, 5, 5)).astype("f4")

    def gradients(product):
        return jax.grad(lambda *x: (product(*x) * weights).sum(), (0, 1))(left, right)

    np.testing.assert_array_equal(
        gradients(lambda a, b: bfloat16.product(a, b, transposed)),
        gradients(lambda a, b: a @ (b.T if transposed else b)),
    )


@pytest.mark.parametrize("name", bidders.PRETRAINED)
def test_the_pretrained_bidders_bid_bridge(name):
    policy, env = jaxrl.pretrained(name), bridge.Bridge()
    for hand, auction, call in (
        ("J73.984.Q752.962", "", "Pass"),
        ("AQJ873.K4.KJ5.62", "", "1S"),
        ("KQ7.J84.AQ52.962", "1NT Pass", "3NT"),
    ):
        state = position(hand, auction, len(auction.split()))
        made = policy.act(env.observe(state)["auction"], env.action_mask(state)[52:])
        assert bridge.action_name(52 + made) == call


class _Rule(jaxrl.networks.BidderNetwork):
    """Bids 1S with a chance that is nine times as high with five spades as without."""

    def __call__(self, observation):
        chance = jnp.where(observation[..., 431::4].sum(-1, keepdims=True) >= 5, 0.9, 0.1)
        logits = jnp.where(np.arange(38) == 0, jnp.log(1 - chance), -30.0)
        return jnp.where(np.arange(38) == 6, jnp.log(chance), logits), chance


@pytest.mark.slow
def test_fitted_deals_follow_bayes_rule_and_keep_what_is_known():
    from scipy.stats import hypergeom

    rule = jaxrl.algorithms.Policy.create(KEY, jaxrl.make("bridge-bidding"), _Rule())
    state = position("AQ7.K43.KJ5.A962", "1S", 1)
    deals = inference.fit_deals(KEY, state, rule, 4000)
    assert ((deals.holder == 1) == (state.deal == 1)).all()
    bridge.Deals.from_arrays(deals.holder)  # 13 cards each
    prior = hypergeom(39, 10, 13).sf(4)
    long = (deals.holder[:, 3::4] == 0).sum(1) >= 5
    assert long.mean() == pytest.approx(9 * prior / (8 * prior + 1), abs=0.03)
    assert 2000 < deals.effective_size <= 4000


def test_copies_add_nothing_to_the_effective_size():
    holder, family = bridge.Deals.random(200).holder, np.arange(200)
    assert inference._effective_size(holder, family) == pytest.approx(200, rel=0.01)
    copies = holder.repeat(5, 0), family.repeat(5)
    assert inference._effective_size(*copies) == pytest.approx(200, rel=0.01)


@pytest.mark.slow
def test_openers_of_one_no_trump_look_like_the_recorded_ones():
    state = position("QJT92.843.K7.T65", "1NT Pass 3NT AP", 1)
    deals = inference.fit_deals(KEY, state, jaxrl.pretrained("bridge-imitation"), 1000)
    points, *lengths = inference.hand_numbers(deals.holder)[:, 0].T
    assert ((points >= 14) & (points <= 17)).mean() == pytest.approx(0.77, abs=0.1)
    assert (np.min(lengths, 0) < 2).mean() == pytest.approx(0.02, abs=0.1)


@pytest.mark.slow
def test_estimated_tables_are_like_solved_ones():
    solved = bridge.own_deals()
    params = trick_estimates.fit_tricks(KEY, solved[:2000], 200)
    centre, _ = trick_estimates.TrickNetwork().apply(params, solved.holder[2000:])
    assert (centre - solved.tricks[2000:]).std() < 1  # the tricks themselves vary by 2.8
    drawn = trick_estimates.estimated_deals(KEY, params, 2000).tricks
    for strain, game in ((3, 10), (4, 9)):
        shares = [(tricks[..., strain] >= game).mean() for tricks in (drawn, solved.tricks)]
        assert shares[0] == pytest.approx(shares[1], abs=0.03)


@pytest.mark.slow
def test_published_matches(published_data):
    with np.load(published_data / "bridge/bidding/jps_vs_wbridge5.npz") as log:
        for name, published in (("14days", 0.628), ("3days", 0.442)):
            conditions = (log[f"{x}_{name}"] for x in ("dealer", "vul_ns", "vul_ew"))
            deals = bridge.Deals.from_arrays(log["holder"], log["tricks"], *conditions)
            calls = np.maximum(log[f"calls_{name}"] - 52, -1)
            assert bridge.logged_match(calls, deals).mean == pytest.approx(published, abs=1e-6)

    # JPS's network, against a bidder that looks WBridge5's calls up, bids the first match again.
    with np.load(published_data / "bridge/bidding/jps_vs_wbridge5.npz") as log:
        conditions = (log[f"{x}_14days"] for x in ("dealer", "vul_ns", "vul_ew"))
        deals = bridge.Deals.from_arrays(log["holder"], log["tricks"], *conditions)
        calls = log["calls_14days"] - 52
    rows = {(deals.holder[row] == seat).tobytes(): row for row in range(1000) for seat in range(4)}

    def wbridge5(observation, mask, seat, so_far):
        boards = [rows[hand.tobytes()] for hand in observation[:, 428:]]
        return calls[1 - seat % 2, boards, so_far.shape[1]]

    teams = bridge_opponents.outsider("jps"), bridge.NumpyBidder(wbridge5)
    assert bridge.bidding_match(*teams, deals).mean == pytest.approx(0.628, abs=1e-6)


@pytest.mark.slow
def test_self_play_has_made_the_bidder_stronger():
    teams = map(jaxrl.pretrained, bidders.PRETRAINED)
    assert bridge.bidding_match(*teams, bridge.own_deals()[:1000]).interval[0] > 0
