"""Episodes in worlds whose parameters are drawn at random."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.analysis import tally
from jaxrl.core import rollout
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice, RiceState, replay, score
from jaxrl.envs.rice.episodes import period_states

# Where in the env each named uncertainty lies. Any other name is a field of the calibration.
PLACES = {
    "climate_sensitivity": ("temperature", "sensitivity_scale"),
    "damages": ("damages", "scale"),
    "growth": ("calibration", "productivity_growth"),
}
TOTALS = ("temperature_rise", "gross_output", "mean_return")
COURSES = ("temperature", "emissions", "output", "climate_loss")


class Worlds(struct.PyTreeNode):
    """Versions of `env`, in which parameters are multiplied by log-normal factors of median 1.

    Attributes:
        spreads: For each of `names`, the standard deviation of the factor's logarithm.
        key: Each world depends on this and its own number alone.
    """

    env: Rice
    names: tuple[str, ...] = struct.field(pytree_node=False)
    spreads: Float[Array, " parameters"]
    key: PRNGKeyArray

    def draw(self, number: ArrayLike) -> tuple[Array, Rice, PRNGKeyArray]:
        """One world's standard normal draws, its env, and a key for playing in it."""
        world_key, play_key = jax.random.split(jax.random.fold_in(self.key, number))
        normals, env = jax.random.normal(world_key, self.spreads.shape), self.env
        for name, factor in zip(self.names, jnp.exp(self.spreads * normals), strict=True):
            owner, field = PLACES.get(name, ("calibration", name))
            part = getattr(env, owner)
            env = env.replace(**{owner: part.replace(**{field: factor * getattr(part, field)})})
        return normals, env, play_key


class Ensemble(Worlds):
    """A trained policy, or one action to repeat, in `draws` of those worlds."""

    policy: Agent | Array
    draws: int

    def empty_tally(self) -> tally.Tally:
        outputs = len(TOTALS) + len(COURSES) * self.env.calibration.num_periods
        return tally.empty(len(self.names), outputs)

    def play(self, number: Array) -> tuple[Array, Array]:
        """One world's standard normal draws, and its `TOTALS` followed by its `COURSES`."""
        normals, env, play_key = self.draw(number)
        if isinstance(self.policy, Agent):
            states = jax.tree.map(lambda x: x[:, 0], rollout(env, self.policy, play_key).state)
        else:
            states = replay(env, self.policy)
        return normals, _measure(env, states)


@functools.partial(jax.jit, static_argnames="size")
def play_chunk(ensemble: Ensemble, so_far: tally.Tally, size: int) -> tuple[tally.Tally, Any]:
    """The tally with up to `size` more worlds, and their factors and totals as rows."""
    numbers = so_far.count + jnp.arange(size)
    normals, outputs = jax.vmap(ensemble.play)(numbers)
    rows = jnp.column_stack([jnp.exp(ensemble.spreads * normals), outputs[:, : len(TOTALS)]])
    return tally.add(so_far, normals, outputs, numbers < ensemble.draws), rows


def _measure(env: Rice, states: RiceState) -> Array:
    scores, periods = score(env, states), period_states(env, states)
    courses = {
        "temperature": periods.temperature[:, 0],
        "emissions": periods.emissions.sum(1),
        "output": periods.gross_output.sum(1),
        "climate_loss": jnp.average(1 - periods.damages, 1, periods.production),
    }
    totals = jnp.stack([getattr(scores, name) for name in TOTALS])
    return jnp.concatenate([totals, *(courses[name] for name in COURSES)])
