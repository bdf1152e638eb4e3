"""`jaxrl bridge lead`: rank the opening leads, double dummy, over deals drawn from beliefs."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.double_dummy import load_solver
from jaxrl.envs.bridge.notation import HAND_SIZE, NUM_CARDS
from jaxrl.readers.bridge import pbn, referee
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.bridge import lead_report
from jaxrl.workflows.bridge.belief_job import load_belief_model
from jaxrl.workflows.workflow import ResumableConfig, Workflow

_DEALS = "deals.npy"
_DEALS_PER_CHUNK = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class LeadConfig(ResumableConfig):
    """Rank the opening leads from a hand, double dummy, over deals that fit the auction.

    Attributes:
        hand: The leader's cards as spades.hearts.diamonds.clubs, such as QJT92.843.K7.T65.
        auction: All calls from the dealer's on, such as "1NT Pass 3NT AP".
        run: A folder from jaxrl bridge belief.
        dealer: N, E, S or W.
        vulnerable: None, NS, EW or All.
        num_deals: How many deals to draw and solve.
        rank_by: The defenders' mean tricks, or how often they defeat the contract.
    """

    hand: str
    auction: str
    run: Path
    dealer: str = "N"
    vulnerable: str = "None"
    num_deals: int = 400
    rank_by: Literal["tricks", "defeats"] = "tricks"


def lead(config: LeadConfig, network: nn.Module | None = None) -> Run:
    """Fill a run folder, whose summary has the `leads`, best first.

    `network` is needed only if the belief run was started with a network of your own.
    """
    return WORKFLOW.start(config, network)


class _Inputs(NamedTuple):
    auction: referee.Auction
    deals: np.ndarray


class _Workflow(Workflow[LeadConfig]):
    command = "bridge lead"
    files = (_DEALS, *lead_report.FILES)
    config_type = LeadConfig

    def folder_name(self, config: LeadConfig) -> str:
        return "bridge-lead"

    def prepare(self, config: LeadConfig, run: Run | None, given: Given) -> _Inputs:
        check_count("num_deals", config.num_deals, low=2, high=10**6)
        check_choice("rank_by", config.rank_by, ("tricks", "defeats"))
        auction, hand = _auction(config), _hand(config.hand)
        vulnerability = notation.parse_vulnerability(config.vulnerable)
        if run is not None:
            return _Inputs(auction, _saved_deals(run))
        model = load_belief_model(config.run, given.network)
        load_solver()
        # The other hands only fill the table: neither the model nor the sampler reads them.
        others = iter(np.setdiff1d(np.arange(NUM_CARDS), hand).reshape(3, HAND_SIZE).tolist())
        hands = [hand if seat == auction.leader else next(others) for seat in range(4)]
        trajectory = np.array(referee.deal_actions(hands) + auction.calls)
        state = bridge.replay(trajectory, auction.dealer, *vulnerability)
        key = jax.random.key(config.seed)
        deals = bridge.sample_deals(key, state, model.predict(state), config.num_deals)
        return _Inputs(auction, np.asarray(deals))

    def reopen(self, run: Run, given: Given) -> _Inputs:
        return self.prepare(self.config_of(run), run, Given())  # the deals are drawn already

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        np.save(run.path / _DEALS, inputs.deals)

    def work(self, run: Run, config: LeadConfig, inputs: _Inputs) -> dict[str, Any]:
        def advance(state: dict[str, np.ndarray], rows: Sequence[Row]) -> Chunk:
            start = len(rows) * _DEALS_PER_CHUNK
            stop = min(start + _DEALS_PER_CHUNK, len(deals))
            tricks = np.require(state["tricks"], requirements="W")
            tricks[start:stop] = bridge.solve_leads(
                deals[start:stop], auction.strain, auction.leader
            )
            return Chunk({"tricks": tricks}, {"update": len(rows) + 1, "deals": stop}, finite=True)

        auction, deals = inputs
        state = run_chunks(
            run,
            {"tricks": np.full(deals.shape, -1, np.int8)},
            advance,
            -(-len(deals) // _DEALS_PER_CHUNK),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("deals",),
        )
        return lead_report.write(run, auction, np.asarray(state["tricks"]), config.rank_by)


def _auction(config: LeadConfig) -> referee.Auction:
    dealer = notation.parse_seat(config.dealer)
    unused: list[str] = []
    try:
        auction = pbn.read_auction([config.auction.replace("-", " ")], dealer, unused)
    except InputError as error:
        raise InputError(f"auction: {error}") from None
    for note in unused:
        warnings.warn(f"auction: {note}", stacklevel=2)
    if not auction.finished:
        raise InputError("auction: it must be finished; end it with three passes, or with AP")
    if not auction.bid:
        raise InputError("auction: the board was passed out, so nobody leads")
    return auction


def _hand(text: str) -> list[int]:
    cards = notation.parse_hand(text.strip())
    if len(cards) != HAND_SIZE:
        raise InputError(f"the hand {notation.quoted(text)} has {len(cards)} cards, not 13")
    referee.check_distinct(cards)
    return cards


def _saved_deals(run: Run) -> np.ndarray:
    try:
        return np.load(run.path / _DEALS)
    except (OSError, ValueError, EOFError):
        raise InputError(f"{run.path / _DEALS} is missing or damaged") from None


WORKFLOW = _Workflow()
