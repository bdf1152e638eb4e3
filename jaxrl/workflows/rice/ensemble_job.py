"""`jaxrl rice ensemble`: one policy in many possible worlds."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import numpy as np

from jaxrl.analysis.rice import planning, uncertainty
from jaxrl.analysis.tally import Tally
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.rice import Protocol
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.rice import ensemble_report, worlds
from jaxrl.workflows.rice.analysis import INPUT_FILES, Analysis, AnalysisConfig, Subject

_DRAWS_FILE = "draws.csv"


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnsembleConfig(worlds.WorldsConfig, AnalysisConfig):
    """Play a policy in many worlds with uncertain parameters, for quantiles and sensitivities.

    The policy is a trained one, or constant: by default the best constant one. Each parameter is
    multiplied by a log-normal factor of median 1. Its spread is the standard deviation of the
    factor's logarithm, and 0 holds it fixed.

    Attributes:
        draws: The number of worlds.
        savings: A constant savings rate, from 0 to 1, in place of the best one.
        mitigation: Likewise for mitigation.
        moves: What every region says in talks, as pairs of name and value from 0 to 1. The rest
            are 0.
        chunk_size: Worlds played at once. Memory grows with this, and not with the draws.
    """

    draws: int = 10_000
    savings: float | None = None
    mitigation: float | None = None
    moves: dict[str, float] = dataclasses.field(default_factory=dict)
    chunk_size: int = 100


def ensemble(
    config: EnsembleConfig, network: nn.Module | None = None, *, protocol: Protocol | None = None
) -> Run:
    """Fill a run folder with the results. The other two arguments are as for `optimize`."""
    return WORKFLOW.start(config, network, env=protocol)


def build(config: EnsembleConfig, subject: Subject) -> tuple[uncertainty.Ensemble, str]:
    """The ensemble, and its policy in words."""
    env = subject.env
    policy: Any = subject.policy
    wording = "the trained policy"
    if policy is None:
        savings, mitigation = config.savings, config.mitigation
        if savings is None or mitigation is None:
            best = planning.best_constant(env)
            savings = best[0] if savings is None else savings
            mitigation = best[1] if mitigation is None else mitigation
        policy = env.action(savings=savings, mitigation=mitigation, **config.moves)
        wording = f"savings of {100 * savings:.3g}% and mitigation of {100 * mitigation:.3g}%"
        wording += ", within the protocol's bounds" * bool(env.negotiation)
    drawn = vars(worlds.worlds_of(config, env))
    return uncertainty.Ensemble(**drawn, policy=policy, draws=config.draws), wording


class _Workflow(Analysis[EnsembleConfig]):
    command = "rice ensemble"
    folder = "rice_ensemble"
    files = (*INPUT_FILES, _DRAWS_FILE, *ensemble_report.FILES)
    config_type = EnsembleConfig

    def prepare(self, config: EnsembleConfig, run: Run | None, given: Given) -> Subject:
        check_count("draws", config.draws, low=100, high=10_000_000)
        check_count("chunk_size", config.chunk_size, low=10, high=100_000)
        for name in ("savings", "mitigation"):
            if (rate := getattr(config, name)) is not None:
                check_number(name, rate, high=1)
                if config.policy is not None:
                    raise InputError(f"--policy chooses its own {name}; give one or the other")
        subject = super().prepare(config, run, given)
        worlds.check(config, subject.env)
        names = [move.name for move in subject.env.protocol.moves]
        for name, value in config.moves.items():
            if config.policy is not None or not names:
                raise InputError("moves are for a constant policy, under a protocol that has some")
            check_choice("each name in moves", name, names)
            check_number(f"the move {name}", value, high=1)
        return subject

    def work(self, run: Run, config: EnsembleConfig, inputs: Subject) -> dict[str, Any]:
        played, wording = build(config, inputs)
        size = min(config.chunk_size, config.draws)
        columns = [*(f"{name}_factor" for name in played.names), *uncertainty.TOTALS]

        def advance(so_far: Tally, rows: Sequence[Row]) -> Chunk:
            tally, draws = uncertainty.play_chunk(played, so_far, size)
            if not np.isfinite(tally.squares).all():
                raise FloatingPointError(
                    f"the model broke down in one of worlds {len(rows) * size + 1} to "
                    f"{int(tally.count)}; try smaller spreads"
                )
            added = np.asarray(draws)[: config.draws - len(rows) * size]
            with (run.path / _DRAWS_FILE).open("ab") as file:
                # After a crash the file may be ahead of the checkpoint.
                file.truncate(int(rows[-1]["draws_bytes"]) if rows else 0)
                header = "" if rows else ",".join(columns)
                np.savetxt(file, added, "%.7e", ",", header=header, comments="")
            length = (run.path / _DRAWS_FILE).stat().st_size
            return Chunk(tally, {"draws": int(tally.count), "draws_bytes": length}, finite=True)

        tally = run_chunks(
            run,
            played.empty_tally(),
            advance,
            -(-config.draws // size),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("draws",),
        )
        return ensemble_report.write(run, played, tally, wording)


WORKFLOW = _Workflow()
