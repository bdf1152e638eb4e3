"""`jaxrl bridge bid`: a bidder's calls in order of preference, and what the auction has shown."""

import dataclasses
import warnings
from typing import NamedTuple

import jax
import numpy as np

from jaxrl.algorithms import Policy
from jaxrl.analysis.bridge import bidders, inference
from jaxrl.core.checks import check_count, check_seed
from jaxrl.core.compiling import QUICK_TO_COMPILE
from jaxrl.core.errors import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge.notation import ACTION_NAMES, NUM_CALLS, PASS, SEAT_NAMES, auction_text
from jaxrl.envs.bridge.observation import observe_auction
from jaxrl.workflows.bridge import positions, teams
from jaxrl.workflows.commands import OnRun

# The columns of `inference.hand_numbers`, in the order in which they are printed.
_QUANTITIES = {"points": 0, "spades": 4, "hearts": 3, "diamonds": 2, "clubs": 1}
_FEWEST_LISTED, _LISTED_CHANCE = 3, 0.005  # further calls are printed only if they are this likely
_FEWEST_EFFECTIVE = 30  # a smaller effective sample size gets a warning


@dataclasses.dataclass(frozen=True, kw_only=True)
class BidConfig:
    """Rank the calls from a hand, and say what each player's calls have shown.

    Attributes:
        hand: The caller's cards as spades.hearts.diamonds.clubs, such as AQ73.K4.KJ5.A962.
        auction: The calls so far from the dealer's on, such as "1NT Pass".
        dealer: N, E, S or W.
        vulnerable: None, NS, EW or All.
        bidder: bridge-bidder, bridge-imitation, or a folder from jaxrl bridge bidder.
        num_deals: How many deals the ranges are taken from.
        seed: The source of all chance.
    """

    hand: str
    auction: str = ""
    dealer: str = "N"
    vulnerable: str = "None"
    bidder: str = bidders.BIDDER
    num_deals: int = 1000
    seed: int = 0


class Advice(NamedTuple):
    """What `bid` prints.

    Attributes:
        calls: The bidder's probability of each legal call, the likeliest first.
        shown: For each seat that has called, its 5th and 95th percentile of points and lengths.
        effective_size: Of the sample of deals behind those ranges.
    """

    calls: dict[str, float]
    shown: dict[str, dict[str, tuple[int, int]]]
    effective_size: float


def bid(config: BidConfig) -> Advice:
    """Print the advice and return it. Nothing is saved."""
    check_count("num_deals", config.num_deals, low=2, high=10**6)
    check_seed(config.seed)
    auction = positions.read_auction(config.auction, config.dealer)
    if auction.finished:
        raise InputError("auction: it is finished, so nobody calls; jaxrl bridge lead goes on")
    state = positions.position(config.hand, auction.turn, auction, config.vulnerable)
    policy = bidders.without_hindsight(teams.trained_policy(config.bidder))

    chances, legal = jax.device_get(_chances(policy, state))
    order = [call for call in np.argsort(-chances, kind="stable") if legal[call]]
    calls = {ACTION_NAMES[PASS + call]: float(chances[call]) for call in order}
    print(f"{SEAT_NAMES[auction.turn]} holds {config.hand.strip()}\nCall  Probability")
    for rank, (name, chance) in enumerate(calls.items()):
        if rank < _FEWEST_LISTED or chance >= _LISTED_CHANCE:
            print(f"{name:<6}{chance:11.1%}")
    if not auction.calls:
        return Advice(calls, {}, config.num_deals)

    deals = inference.shown_deals(jax.random.key(config.seed), state, policy, config.num_deals)
    ranges = np.percentile(inference.hand_numbers(deals.holder), (5, 95), 0, method="nearest")
    print(
        f"\nWhat the calls show, in nine deals of ten ({config.num_deals:,} drawn, effective "
        f"sample size {deals.effective_size:,.0f})\n{'':7}"
        + "".join(f"{name.title():<10}" for name in _QUANTITIES)
        + "Calls"
    )
    shown = {}
    for place in range(min(len(auction.calls), 4)):
        seat = (auction.dealer + place) % 4
        own = {
            name: tuple(ranges[:, seat, column].tolist()) for name, column in _QUANTITIES.items()
        }
        cells = "".join(
            (f"{low}-{high}" if low < high else f"{low}").ljust(10) for low, high in own.values()
        )
        made = auction_text(np.array(auction.calls[place::4]) - PASS)
        print(f"{SEAT_NAMES[seat]:<7}{cells}{made}")
        shown[SEAT_NAMES[seat]] = own
    if deals.effective_size < min(_FEWEST_EFFECTIVE, config.num_deals / 4):
        warnings.warn("few deals fit these calls, so the ranges are rough", stacklevel=2)
    return Advice(calls, shown, deals.effective_size)


@jax.jit(compiler_options=QUICK_TO_COMPILE)
def _chances(policy: Policy, state: bridge.BridgeState) -> tuple[jax.Array, jax.Array]:
    observation = observe_auction(state, state.turn)
    mask = bridge.Bridge().action_mask(state)[PASS:]
    choice = bidders.call_distribution(policy, observation[None], mask[None])
    each = np.arange(NUM_CALLS).reshape(-1, 1, 1, 1)
    return jax.numpy.exp(choice.log_prob(each)).ravel(), mask  # type: ignore[arg-type]


WORKFLOW = OnRun(BidConfig, bid)
