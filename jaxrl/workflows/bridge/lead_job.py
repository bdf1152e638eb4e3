"""`jaxrl bridge lead`: rank the opening leads, double dummy, over deals that fit the calls."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from jaxrl.analysis.bridge import bidders, inference
from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge.double_dummy import load_solver
from jaxrl.readers.bridge import referee
from jaxrl.runs import Run, snapshots
from jaxrl.runs.given import Given
from jaxrl.workflows.bridge import lead_report, positions, teams
from jaxrl.workflows.bridge.belief_job import load_belief_model
from jaxrl.workflows.bridge.solve_job import solve_in_chunks
from jaxrl.workflows.workflow import ResumableConfig, Workflow

_DEALS, _FAMILIES = "deals.npy", "families.npz"


@dataclasses.dataclass(frozen=True, kw_only=True)
class LeadConfig(ResumableConfig):
    """Rank the opening leads from a hand, double dummy, over deals that fit the auction.

    Attributes:
        hand: The leader's cards as spades.hearts.diamonds.clubs, such as QJT92.843.K7.T65.
        auction: All calls from the dealer's on, such as "1NT Pass 3NT AP".
        bidder: Deals are favoured if this bidder would make the same calls on them. It is
            bridge-imitation, bridge-bidder, a folder from jaxrl bridge bidder, or None.
        run: A folder from jaxrl bridge belief, from whose beliefs the deals are first drawn.
        dealer: N, E, S or W.
        vulnerable: None, NS, EW or All.
        num_deals: How many deals to draw and solve.
        rank_by: The defenders' mean tricks, or how often they defeat the contract.
    """

    hand: str
    auction: str
    bidder: str | None = bidders.IMITATION
    run: Path | None = None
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
    deals: inference.FittedDeals


class _Workflow(Workflow[LeadConfig]):
    command = "bridge lead"
    folder = "bridge-lead"
    files = (_DEALS, _FAMILIES, *lead_report.FILES)
    config_type = LeadConfig

    def prepare(self, config: LeadConfig, run: Run | None, given: Given) -> _Inputs:
        check_count("num_deals", config.num_deals, low=2, high=10**6)
        check_choice("rank_by", config.rank_by, ("tricks", "defeats"))
        auction = _auction(config)
        state = positions.position(config.hand, auction.leader, auction, config.vulnerable)
        if run is not None:
            return _Inputs(auction, _saved_deals(run))
        model = load_belief_model(config.run, given.network) if config.run else None
        beliefs = model.predict(state) if model else None
        bidder = config.bidder and teams.trained_policy(config.bidder)
        load_solver()
        key, count = jax.random.key(config.seed), config.num_deals
        if not bidder:
            return _Inputs(auction, _independent(bridge.sample_deals(key, state, beliefs, count)))
        return _Inputs(auction, inference.fit_deals(key, state, bidder, count, beliefs=beliefs))

    def reopen(self, run: Run, given: Given) -> _Inputs:
        return self.prepare(self.config_of(run), run, Given())  # the deals are drawn already

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        np.save(run.path / _DEALS, inputs.deals.holder)
        snapshots.write(run, _FAMILIES, {"family": inputs.deals.family})

    def facts(self, inputs: _Inputs) -> dict[str, Any]:
        return {"effective_sample_size": inputs.deals.effective_size}

    def work(self, run: Run, config: LeadConfig, inputs: _Inputs) -> dict[str, Any]:
        def solve(rows: np.ndarray) -> np.ndarray:
            return bridge.solve_leads(deals[rows], auction.strain, auction.leader)

        auction, deals = inputs.auction, inputs.deals.holder
        unknown = np.full(deals.shape, -1, np.int8)
        tricks = solve_in_chunks(run, config, unknown, np.arange(len(deals)), solve)
        return lead_report.write(run, auction, tricks, config.rank_by, inputs.deals)


def _auction(config: LeadConfig) -> referee.Auction:
    auction = positions.read_auction(config.auction, config.dealer)
    if not auction.finished:
        raise InputError("auction: it must be finished; end it with three passes, or with AP")
    if not auction.bid:
        raise InputError("auction: the board was passed out, so nobody leads")
    return auction


def _saved_deals(run: Run) -> inference.FittedDeals:
    try:
        holder = np.load(run.path / _DEALS)
    except (OSError, ValueError, EOFError):
        raise InputError(f"{run.path / _DEALS} is missing or damaged") from None
    if (size := run.config.get("effective_sample_size")) is None:  # a run of format 1
        return _independent(holder)
    with snapshots.read(run, _FAMILIES) as saved:
        return inference.FittedDeals(holder, saved["family"], size)


def _independent(holder: Any) -> inference.FittedDeals:
    return inference.FittedDeals(np.asarray(holder), np.arange(len(holder)), len(holder))


WORKFLOW = _Workflow()
