"""`jaxrl bridge solve`: the double-dummy table and the par of each board."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import tyro

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.deals import MAX_DEALS, Deals, hands_of
from jaxrl.envs.bridge.double_dummy import load_solver, solve_tables
from jaxrl.envs.bridge.par import par_score
from jaxrl.readers.bridge.pbn_writer import write_pbn
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.bridge import deal_files
from jaxrl.workflows.workflow import ResumableConfig, Workflow

_TABLE = "deals.csv"
_DEALS_PER_CHUNK, _USUAL_COUNT = 20, 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class SolveConfig(ResumableConfig):
    """Deal or read boards, and solve their double-dummy tables and par on all cores.

    Attributes:
        files: Boards in PBN, LIN or action ids. Any whole tables in them are kept.
        num_deals: How many to deal at random, if there are no files; by default 500.
        encoding: That of the files' text; by default it is judged from each.
    """

    files: tyro.conf.Positional[tuple[Path, ...]] = ()
    num_deals: int | None = None
    encoding: str | None = None


def solve(config: SolveConfig) -> Run:
    """Fill a run folder, whose `deals.pbn` and `deals.csv` hold the tables and par."""
    return WORKFLOW.start(config)


class _Workflow(Workflow[SolveConfig]):
    command = "bridge solve"
    folder = "bridge-solve"
    files = (deal_files.SNAPSHOT, deal_files.SOLVED, _TABLE)
    config_type = SolveConfig

    def prepare(self, config: SolveConfig, run: Run | None, given: Given) -> Deals:
        if run is not None:
            deals = deal_files.load(run)
        elif not config.files:
            count = _USUAL_COUNT if config.num_deals is None else config.num_deals
            check_count("num_deals", count, high=MAX_DEALS)
            deals = Deals.random(count, config.seed)
        elif config.num_deals is None:
            deals = deal_files.read(config.files, config.encoding)
        else:
            raise InputError("give either files or num_deals, not both")
        if not deals.solved.all():
            load_solver()
        return deals

    def save_inputs(self, inputs: Deals, run: Run) -> None:
        deal_files.save(inputs, run)

    def work(self, run: Run, config: SolveConfig, inputs: Deals) -> dict[str, Any]:
        unsolved, tricks = np.flatnonzero(~inputs.solved), inputs.tricks.copy()
        if len(unsolved):
            tricks = solve_in_chunks(
                run, config, tricks, unsolved, lambda rows: solve_tables(inputs.holder[rows])
            )
        deals = dataclasses.replace(inputs, tricks=tricks)
        write_pbn(deals, run.path / deal_files.SOLVED)
        _table(deals).to_csv(run.path / _TABLE, index=False, lineterminator="\n")
        print(f"Solved {len(unsolved):,} of {len(deals):,} boards; see {deal_files.SOLVED}")
        return {"deals": len(deals), "solved": len(unsolved)}


def solve_in_chunks(
    run: Run,
    config: ResumableConfig,
    tricks: np.ndarray,
    unsolved: np.ndarray,
    solver: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`tricks` with its `unsolved` rows filled in by `solver(rows)`, a few between checkpoints."""

    def advance(state: dict[str, np.ndarray], metrics: Sequence[Row]) -> Chunk:
        done = len(metrics) * _DEALS_PER_CHUNK
        rows = unsolved[done : done + _DEALS_PER_CHUNK]
        known = np.require(state["tricks"], requirements="W")  # a restored array is read-only
        known[rows] = solver(rows)
        row: Row = {"update": len(metrics) + 1, "deals": done + len(rows)}
        return Chunk({"tricks": known}, row, finite=True)

    state = run_chunks(
        run,
        {"tricks": tricks},
        advance,
        -(-len(unsolved) // _DEALS_PER_CHUNK),
        checkpoint_seconds=config.checkpoint_seconds,
        progress=config.progress,
        shown=("deals",),
    )
    return np.asarray(state["tricks"])


def _table(deals: Deals) -> pd.DataFrame:
    conditions = deals.dealer, deals.vul_ns, deals.vul_ew
    columns = {
        "board": deals.number,
        "dealer": np.array(list(notation.SEATS))[deals.dealer],
        "vul_ns": deals.vul_ns,
        "vul_ew": deals.vul_ew,
        "deal": [notation.deal_text(hands_of(holder)) for holder in deals.holder],
        "par_ns": np.asarray(jax.vmap(par_score)(deals.tricks, *conditions)),
    }
    names = (f"{seat}_{strain}" for seat in notation.SEATS for strain in notation.STRAINS)
    return pd.DataFrame(columns | dict(zip(names, deals.tricks.reshape(-1, 20).T, strict=True)))


WORKFLOW = _Workflow()
