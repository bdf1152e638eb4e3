"""What regions see. In the original's layouts, each value is divided by its constant for it."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core.fusion import in_one_loop, sum_rows
from jaxrl.envs.rice.negotiation import stage
from jaxrl.envs.rice.numerics import log, log1p
from jaxrl.envs.rice.state import RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


def feature_counts(env: "Rice") -> tuple[int, int]:
    """How many features all regions share, and how many each has of its own."""
    regions = env.num_players
    talks = 1 + env.protocol._num_features(env) if env.negotiation else 0
    if env.observation == "compact":
        return 6 + env.protocol.num_stages, 10 + talks
    return 8 + bool(env.negotiation) + 10 * regions + regions**2, regions + 9 + talks


def original(env: "Rice", state: RiceState) -> Float[Array, "regions features"]:
    """Each row is the region's one-hot, the shared features, then the region's own."""
    own = _own(env, state)
    regions, width = own.shape
    # Filling in a broadcast row writes the big array once; concatenating would write it twice.
    row = jnp.concatenate([jnp.zeros(regions), _shared(env, state), jnp.zeros(width)])
    rows = jnp.broadcast_to(row, (regions, len(row)))
    return rows.at[:, :regions].set(jnp.eye(regions)).at[:, -width:].set(own)


def split(env: "Rice", state: RiceState) -> dict[str, Array]:
    """The same features, with the shared ones stored once."""
    own = jnp.concatenate([jnp.eye(env.num_players), _own(env, state)], axis=1)
    return {"shared": _shared(env, state)[None], "own": own}


def compact(env: "Rice", state: RiceState) -> Float[Array, "regions features"]:
    """Sixteen features of order 1, however many regions there are, and then the talks."""
    output = jnp.where(state.gross_output > 0, state.gross_output, 1)
    world = [*world_features(env, state), state.mitigation.mean()]
    own = [
        log(state.labor / state.labor.mean()) / 2,
        capital_feature(state.capital, state.labor),
        log(state.productivity) - 2,
        state.intensity,
        in_one_loop(jnp.arcsinh)(state.balance / env.calibration.initial_capital) / 5,
        state.savings,
        state.mitigation,
        state.imports.sum(1) / output,
        sum_rows(state.imports) / output,
        sum_rows(state.tariffs) / env.num_players,
    ]
    if env.negotiation:
        world += [stage(env, state) == number for number in range(1, env.steps_per_period)]
    shared = jnp.tile(jnp.array(world, float), (env.num_players, 1))
    return jnp.column_stack([shared, jnp.vstack(own).T, *_talks(env, state)])


def world_features(env: "Rice", state: RiceState) -> list[Array]:
    """Time, both temperatures, the air's carbon and capital per head, each from about -1 to 1."""
    return [
        2 * state.period / env.calibration.num_periods - 1,
        state.temperature[0] / 3 - 1,
        state.temperature[1] - 1,
        jnp.log2(state.carbon_mass[0] / env.calibration.preindustrial_carbon) - 1,
        capital_feature(state.capital.sum(), state.labor.sum()),
    ]


def capital_feature(capital: Array, labor: Array) -> Array:
    thousand_dollars = 1000 * capital / labor
    return log1p(thousand_dollars) / 2 - 1.5


def _shared(env: "Rice", state: RiceState) -> Float[Array, " shared"]:
    world = [state.exogenous_forcing, state.land_emissions, state.step_count / 100]
    if env.negotiation:
        world.append(stage(env, state))
    parts = [
        state.temperature / 10,
        state.carbon_mass / 1e4,
        jnp.array(world, float),
        state.capital / 1e4,
        state.capital_retention,
        state.labor / 1e4,
        state.gross_output / 1e3,
        state.investment / 1e3,
        state.consumption / 1e3,
        state.savings,
        state.mitigation,
        state.export_limit,
        state.balance / 1e3,
        state.tariffs.ravel() / 100,
    ]
    return jnp.concatenate(parts)


def _own(env: "Rice", state: RiceState) -> Float[Array, "regions own"]:
    columns = [
        state.productivity / 100,
        state.intensity / 0.1,
        state.mitigation_cost,
        state.damages,
        state.abatement_cost,
        state.production / 1e3,
        state.utility,
        state.social_welfare,
        jnp.atleast_1d(state.reward),
    ]
    return jnp.column_stack([*columns, *_talks(env, state)])


def _talks(env: "Rice", state: RiceState) -> list[Array]:
    return [state.min_mitigation, env.protocol.observe(env, state)] if env.negotiation else []


LAYOUTS = {"original": original, "split": split, "compact": compact}
