"""`jaxrl rice ensemble`: one policy in many possible worlds."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.analysis.rice import planning, uncertainty
from jaxrl.analysis.tally import Tally
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.rice.calibration import PARAMETERS
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.rice import ensemble_report
from jaxrl.workflows.rice.analysis import INPUT_FILES, Analysis, AnalysisConfig, Subject

_DRAWS_FILE = "draws.csv"
_MAX_SPREAD = 2.0
_MAX_CLIMATE_SPREAD = 0.5  # below a tenth of their sensitivity, the temperature models oscillate
# A factor on the calendar, or on a matrix that must conserve what it moves, has no meaning.
_FIXED = {"start_year", "num_periods", "period_years", "heat_transfer", "carbon_transfer"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnsembleConfig(AnalysisConfig):
    """Play a policy in many worlds with uncertain parameters, for quantiles and sensitivities.

    The policy is a trained one, or constant: by default the best constant one. Each parameter is
    multiplied by a log-normal factor of median 1. Its spread is the standard deviation of the
    factor's logarithm, and 0 holds it fixed.

    Attributes:
        draws: The number of worlds.
        climate_spread: Of the equilibrium climate sensitivity.
        damage_spread: Of the harm that a given warming does.
        growth_spread: Of productivity growth, with one factor for all regions.
        other_spreads: Of any other fields of the calibration, as pairs of name and spread.
        savings: A constant savings rate, from 0 to 1, in place of the best one.
        mitigation: Likewise for mitigation.
        chunk_size: Worlds played at once. Memory grows with this, and not with the draws.
    """

    draws: int = 10_000
    climate_spread: float = 0.264
    damage_spread: float = 0.5
    growth_spread: float = 0.25
    other_spreads: dict[str, float] = dataclasses.field(default_factory=dict)
    savings: float | None = None
    mitigation: float | None = None
    chunk_size: int = 100


def ensemble(config: EnsembleConfig, network: nn.Module | None = None) -> Run:
    """Fill a run folder with the results. `network` is the one that the policy's run was given."""
    return WORKFLOW.start(config, network)


def build(config: EnsembleConfig, subject: Subject) -> tuple[uncertainty.Ensemble, str]:
    """The ensemble, and its policy in words."""
    env, spreads = subject.env, _spreads(config)
    policy: Any = subject.policy
    wording = "the trained policy"
    if policy is None:
        savings, mitigation = config.savings, config.mitigation
        if savings is None or mitigation is None:
            best = planning.best_constant(env)
            savings = best[0] if savings is None else savings
            mitigation = best[1] if mitigation is None else mitigation
        policy = env.action(savings=savings, mitigation=mitigation)
        wording = f"savings of {100 * savings:.3g}% and mitigation of {100 * mitigation:.3g}%"
    sizes, key = jnp.array(list(spreads.values()), float), jax.random.key(config.seed)
    return uncertainty.Ensemble(env, policy, tuple(spreads), sizes, key, config.draws), wording


class _Workflow(Analysis[EnsembleConfig]):
    command = "rice ensemble"
    files = (*INPUT_FILES, _DRAWS_FILE, *ensemble_report.FILES)
    config_type = EnsembleConfig

    def prepare(self, config: EnsembleConfig, run: Run | None, given: Given) -> Subject:
        check_count("draws", config.draws, low=100, high=10_000_000)
        check_count("chunk_size", config.chunk_size, low=10, high=100_000)
        _spreads(config)
        for name in ("savings", "mitigation"):
            if (rate := getattr(config, name)) is not None:
                check_number(name, rate, high=1)
                if config.policy is not None:
                    raise InputError(f"--policy chooses its own {name}; give one or the other")
        subject = super().prepare(config, run, given)
        for name in config.other_spreads:
            if not np.any(getattr(subject.env.calibration, name)):
                warnings.warn(f"{name} is 0, so a factor on it changes nothing", stacklevel=2)
        return subject

    def work(self, run: Run, config: EnsembleConfig, inputs: Subject) -> dict[str, Any]:
        worlds, wording = build(config, inputs)
        size = min(config.chunk_size, config.draws)
        columns = [*(f"{name}_factor" for name in worlds.names), *uncertainty.TOTALS]

        def advance(so_far: Tally, rows: Sequence[Row]) -> Chunk:
            tally, draws = uncertainty.play_chunk(worlds, so_far, size)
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
            worlds.empty_tally(),
            advance,
            -(-config.draws // size),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("draws",),
        )
        return ensemble_report.write(run, worlds, tally, wording)


def _spreads(config: EnsembleConfig) -> dict[str, float]:
    """The spreads above 0, by the name of their parameter."""
    for name in config.other_spreads:
        check_choice("each name in other_spreads", name, sorted(PARAMETERS.keys() - _FIXED))
    named = config.climate_spread, config.damage_spread, config.growth_spread
    spreads = dict(zip(uncertainty.PLACES, named, strict=True)) | config.other_spreads
    for name, spread in spreads.items():
        most = _MAX_CLIMATE_SPREAD if name == "climate_sensitivity" else _MAX_SPREAD
        check_number(f"the spread of {name}", spread, high=most)
    if not any(spreads.values()):
        raise InputError("every spread is 0, so all worlds would be the same")
    return {name: spread for name, spread in spreads.items() if spread}


WORKFLOW = _Workflow()
