"""`jaxrl bridge match`: two bidders in duplicate, scored double dummy."""

import collections
import dataclasses
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import tyro

from jaxrl.analysis.bridge import bidders
from jaxrl.core.errors import InputError
from jaxrl.core.rollouts import as_greedy
from jaxrl.envs import bridge
from jaxrl.envs.bridge import auctions, notation
from jaxrl.envs.bridge.deals import hands_of
from jaxrl.envs.bridge.notation import FIRST_BID, NUM_CARDS
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.bridge import deal_files, teams
from jaxrl.workflows.plots import plot
from jaxrl.workflows.workflow import RunConfig, Workflow

_TABLE, _PLOT = "boards.csv", "match.png"


@dataclasses.dataclass(frozen=True, kw_only=True)
class MatchConfig(RunConfig):
    """Bid each deal at two tables, score it double dummy, and give the IMPs a board.

    Attributes:
        files: Deals with double-dummy tables, or runs of jaxrl bridge solve. By default, jaxrl's.
        first: bridge-bidder, bridge-imitation, a run folder, or a function as in rules.py:bid.
        second: The other team's bidder.
        sample: Let trained policies sample their calls, and not make their likeliest.
        logged: Score the match in this file instead. The first team sat North-South in the first
            record of each board. The tables come from the files, or else from this one.
        encoding: That of the files' text; by default it is judged from each.
    """

    files: tyro.conf.Positional[tuple[Path, ...]] = ()
    first: str = bidders.BIDDER
    second: str = bidders.IMITATION
    sample: bool = False
    logged: Path | None = None
    encoding: str | None = None


def match(config: MatchConfig) -> Run:
    """Fill a run folder, whose summary has `imps_per_board` and its 95% `interval`."""
    return WORKFLOW.start(config)


class _Workflow(Workflow[MatchConfig]):
    command = "bridge match"
    folder = "bridge-match"
    files = (_TABLE, _PLOT)
    config_type = MatchConfig

    def prepare(self, config: MatchConfig, run: Run | None, given: Given) -> Any:
        if run is not None:  # its settings may name code, which a folder must never run
            raise InputError(f"{run.path} is from a match, which cannot be resumed; repeat it")
        files = config.files or config.logged
        deals = deal_files.read_solved(files, config.encoding) if files else bridge.own_deals()
        if config.logged:
            if (config.first, config.second) != (MatchConfig.first, MatchConfig.second):
                raise InputError("a logged match has been bid already, so it takes no bidders")
            boards = bridge.read_boards(config.logged, encoding=config.encoding)
            calls, deals = _logged(boards, deals)
            return deals, bridge.logged_match(calls, deals)
        first, second = map(teams.any_bidder, (config.first, config.second))
        if not config.sample:
            first, second = as_greedy(first), as_greedy(second)
        # The key is passed either way, since a user's function may draw from it.
        return deals, bridge.bidding_match(first, second, deals, jax.random.key(config.seed))

    def work(self, run: Run, config: MatchConfig, inputs: Any) -> dict[str, Any]:
        deals, result = inputs[0], jax.device_get(inputs[1])
        mean, (low, high) = float(result.mean), map(float, result.interval)
        names = "The first team" if config.logged else f"{config.first} against {config.second}"
        figures = f"{mean:+.3f} IMPs a board ({low:+.3f} to {high:+.3f}, 95%)"
        won, lost = int((result.imps > 0).sum()), int((result.imps < 0).sum())
        print(f"{names}: {figures}\nOf {len(deals):,} boards it won {won:,} and lost {lost:,}")
        _table(deals, result).to_csv(run.path / _TABLE, index=False, lineterminator="\n")
        with plot(run.path / _PLOT, f"{names}\n{figures}", "IMPs won on a board", "boards") as axes:
            axes.hist(result.imps, bins=49, range=(-24.5, 24.5))
        summary = {"imps_per_board": mean, "interval": (low, high), "boards": len(deals)}
        return summary | {"won": won, "lost": lost}


def _logged(boards: bridge.Boards, solved: bridge.Deals) -> tuple[np.ndarray, bridge.Deals]:
    """The calls `[2, boards, length]` of the boards that were bid twice and have a table."""
    holders = boards.trajectories[:, :NUM_CARDS].argsort(1) % 4
    played = bridge.Deals.from_arrays(holders, None, boards.dealer, boards.vul_ns, boards.vul_ew)
    records = collections.defaultdict(list)
    for row, key in enumerate(deal_files.board_keys(played)):
        records[key.tobytes()].append(row)
    rows = [records[key.tobytes()] for key in deal_files.board_keys(solved)]
    pairs = {board: pair for board, pair in enumerate(rows) if len(pair) == 2}
    if len(pairs) < 2:
        raise InputError(
            "a logged match needs at least 2 boards that have a table and exactly two auctions, "
            f"but has {len(pairs)}"
        )
    if left := len(boards) - 2 * len(pairs):
        message = f"left out {left:,} auctions whose board has no table, or not exactly two of them"
        warnings.warn(message, stacklevel=2)
    calls = auctions.recorded_calls(boards.trajectories)
    return calls[np.array([*pairs.values()]).T], solved[[*pairs]]


def _table(deals: bridge.Deals, result: bridge.Match) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "board": deals.number,
        "dealer": [notation.SEATS[seat] for seat in deals.dealer],
        "vulnerable": list(map(notation.vulnerability_name, deals.vul_ns, deals.vul_ew)),
        "deal": [notation.deal_text(hands_of(holder)) for holder in deals.holder],
        "par_ns": result.states.par[0],
    }
    calls = np.asarray(jax.jit(jax.vmap(jax.vmap(auctions.calls_so_far)))(result.states))
    for table, room in enumerate(("open", "closed")):
        state = jax.tree.map(lambda leaf, table=table: leaf[table], result.states)
        finals = zip(state.last_bid, state.doubling, state.declarer, strict=True)
        columns[f"{room}_auction"] = [notation.auction_text(row[row >= 0]) for row in calls[table]]
        columns[f"{room}_contract"] = [
            f"{notation.contract_name(FIRST_BID + bid, doubling)} {notation.SEATS[seat]}"
            if bid >= 0
            else "Pass"
            for bid, doubling, seat in finals
        ]
        columns[f"{room}_score_ns"] = state.score.astype(int)
    return pd.DataFrame(columns | {"imps": result.imps})


WORKFLOW = _Workflow()
