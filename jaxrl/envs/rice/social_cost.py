"""The social cost of carbon."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxrl.core.checks import check_number
from jaxrl.core.pytree import jit
from jaxrl.envs.rice.economy import Shock
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.episodes import choices_in_force, discount_factors, regional_rewards, simulate

_DOLLARS_PER_TONNE = 1000  # in a trillion dollars per gigatonne


def social_cost_of_carbon(
    env: Rice,
    actions: ArrayLike,
    *,
    discount_rate: ArrayLike | None = None,
    pulse: float | None = None,
) -> Float[Array, "periods regions"]:
    """What a tonne of CO2 emitted in each period costs each region, in that period's dollars.

    It is the loss of the region's discounted rewards, over the gain from a dollar more of its own
    goods in that period. The sum over regions is the world's cost. Harm after the last period is
    not counted, and a region with no goods of its own values a dollar infinitely, so its cost is 0.

    Args:
        env: The model.
        actions: The policy, as `replay` takes it. Its rates do not respond to the extra tonne.
        discount_rate: The yearly rate of pure time preference; by default the calibration's.
        pulse: Measure the loss by emitting this much more, in GtCO2 a year for one period, and not
            by automatic differentiation. Small pulses need float64.
    """
    rate = env.calibration.time_preference if discount_rate is None else discount_rate
    check_number("discount_rate", rate, low=-0.5, high=1)
    if pulse is not None:
        check_number("pulse", pulse, low=1e-9, high=1e4)
    return _social_cost(env, actions, rate, pulse)


@jit
def _social_cost(env: Rice, actions: ArrayLike, rate: ArrayLike, pulse: float | None) -> Array:
    rates, discounts = choices_in_force(env, actions), discount_factors(env, rate)
    no_emissions, no_goods = jnp.zeros(len(discounts)), jnp.zeros_like(discounts)

    def welfare(emissions: Array, goods: Array) -> Float[Array, "periods regions"]:
        return discounts * regional_rewards(simulate(env, rates, Shock(emissions, goods)))

    def change(emissions: Array, goods: Array) -> Array:
        return jax.jvp(welfare, (no_emissions, no_goods), (emissions, goods))[1]

    # Goods are consumed at once, so one pass finds their value in all periods and regions. That
    # pass comes last, after one for the emissions of each period.
    emissions = jnp.eye(len(discounts) + 1, len(discounts))
    goods = no_goods + (emissions.sum(1) == 0)[:, None, None]
    if pulse is None:
        changes = jax.vmap(change)(emissions, goods)
        losses, per_dollar = -changes[:-1], changes[-1]
    else:
        outcomes = jax.vmap(welfare, (0, None))(pulse * emissions, no_goods)
        losses, per_dollar = (outcomes[-1] - outcomes[:-1]) / pulse, change(no_emissions, goods[-1])
    return _DOLLARS_PER_TONNE * losses.sum(1) / jnp.where(per_dollar > 0, per_dollar, jnp.inf)
