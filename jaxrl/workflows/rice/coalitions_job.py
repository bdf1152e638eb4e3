"""`jaxrl rice coalitions`: which agreements hold, in the calibrated world and in uncertain ones."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.algorithms import ascent
from jaxrl.analysis import stability
from jaxrl.analysis.rice import coalitions as solver
from jaxrl.analysis.rice import planning, welfare
from jaxrl.core import InputError
from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.pytree import strongly_typed
from jaxrl.envs.rice import Protocol, Rice, save_calibration
from jaxrl.runs import Run, memory
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.rice import coalitions_report, model, worlds


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoalitionsConfig(worlds.WorldsConfig, model.ModelConfig):
    """Find which coalitions no member would leave and no outsider join, and in how many worlds.

    Members maximise their joint welfare and the others their own, without trade. The default
    calibration is 7-regions. In an uncertain world each parameter is multiplied by a log-normal
    factor of median 1, whose logarithm has the given spread as its standard deviation.

    Attributes:
        coalitions: Those to judge, each as names joined by +, or as "all" for all regions. By
            default every one, which is for up to 10 regions.
        weights: On the members' returns. With Negishi's, a dollar counts the same in each region.
        draws: The number of uncertain worlds, besides the calibrated one.
        steps: Of gradient ascent, in each world.
        discount_rate: Per year. 0 gives the env's own return.
    """

    calibration: Path | None = Path("7-regions")
    coalitions: tuple[str, ...] = ()
    weights: welfare.Weighting = "equal"
    draws: int = 40
    steps: int = solver.STEPS
    discount_rate: float = 0.0


def coalitions(config: CoalitionsConfig, *, protocol: Protocol | None = None) -> Run:
    """Fill a run folder with the results. `protocol` takes the place of that in `config`."""
    return WORKFLOW.start(config, env=protocol)


class _Inputs(NamedTuple):
    env: Rice
    judged: stability.Members
    solved: stability.Members  # those judged, and then the neighbours that their verdicts need


class _Workflow(model.ModelWorkflow[CoalitionsConfig]):
    command = "rice coalitions"
    folder = "rice_coalitions"
    files = (model.CALIBRATION_FILE, *coalitions_report.FILES)
    config_type = CoalitionsConfig

    def prepare(self, config: CoalitionsConfig, run: Run | None, given: Given) -> _Inputs:
        check_count("draws", config.draws, low=0, high=100_000)
        check_count("steps", config.steps, high=ascent.MAX_STEPS)
        check_choice("weights", config.weights, welfare.WEIGHTINGS)
        planning.check_discount_rate(config.discount_rate)
        env = model.make_env(config, run, given, continuous=True)
        if env.num_players < 2:
            raise InputError("a coalition needs a calibration of at least two regions")
        if config.draws:
            worlds.check(config, env)
        named = [_members(text, env.calibration.region_names) for text in config.coalitions]
        judged = solver.to_judge(env, np.array(named) if named else None)
        solved = stability.with_neighbors(judged)
        memory.check("the results", 32 * config.draws * solved.size, "Choose fewer draws")
        return _Inputs(env, judged, solved)

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        save_calibration(inputs.env.calibration, run.path / model.CALIBRATION_FILE)

    def load_env(self, run: Run, given: Given) -> Rice:
        return self.reopen(run, given).env

    def work(self, run: Run, config: CoalitionsConfig, inputs: _Inputs) -> dict[str, Any]:
        env, judged, solved = inputs
        rate, count = config.discount_rate, config.draws + 1

        def advance(found: solver.Equilibria, rows: Sequence[Row]) -> Chunk:
            number = len(rows)
            world = worlds.worlds_of(config, env).draw(number - 1)[1] if number else env
            # Strong types let the calibrated world and the drawn ones share a compilation.
            new = solver.equilibria(
                strongly_typed(world), solved, config.weights, rate, config.steps
            )
            if not np.isfinite(new.returns).all():
                raise InputError(f"the model broke down in world {number}; try smaller spreads")
            found = jax.tree.map(lambda old, x: old.at[number].set(x), found, new)
            return Chunk(found, {"world": number, "residual": float(np.max(new.residual))}, True)

        by_region, by_coalition = jnp.zeros((count, *solved.shape)), jnp.zeros((count, len(solved)))
        found = run_chunks(
            run,
            solver.Equilibria(by_region, by_region, by_region, by_coalition, by_coalition),
            advance,
            count,
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("residual",),
        )
        found = jax.device_get(found)
        verdicts = stability.judge(solved, found.returns, found.value_of_money, len(judged))
        return coalitions_report.write(run, env, solved, found, verdicts, config.weights)


def _members(text: str, regions: tuple[str, ...]) -> np.ndarray:
    known = [name.casefold() for name in regions]
    if text.casefold() == "all" and "all" not in known:
        return np.ones(len(regions), bool)
    names = [name.strip() for name in text.split("+")]
    for name in names:
        if name.casefold() not in known:
            raise InputError(
                f"the coalition {text!r} names {name!r}, which is no region. Join some of these "
                f"with +: {', '.join(regions)}"
            )
    return np.isin(known, [name.casefold() for name in names])


WORKFLOW = _Workflow()
