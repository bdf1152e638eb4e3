"""Policies that are linear in tile features."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, PyTree

from jaxrl.algorithms.td.control.features import flat_inputs
from jaxrl.algorithms.td.indices import sum_at
from jaxrl.algorithms.td.tiles import TileCoder
from jaxrl.core import Box, Discrete, InputError, MultiDiscrete, Space
from jaxrl.core.distributions import Distribution
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent

_LOG_STD = -5.0, 1.0  # the bounds of a continuous action's log standard deviation


class TilePolicy(Agent):
    """A linear policy. Give it to `jaxrl.rollout` or `jaxrl.evaluate`, or call `act`.

    Attributes:
        coder: Its features, of the flattened observation.
        weights: Each player's own. The outputs are action values, logits, or the means of
            continuous actions and then their log standard deviations.
        are_values: Whether they are action values, of which the best is always taken.
        greedy: Whether rollouts take the most likely action; `policy.replace(greedy=True)`.
    """

    coder: TileCoder
    weights: Float[Array, "players outputs features"]
    action_space: Space = struct.field(pytree_node=False)  # of one seat
    seating: Seating = struct.field(pytree_node=False)
    are_values: bool = struct.field(pytree_node=False)
    greedy: bool = struct.field(pytree_node=False, default=False)

    def act(
        self,
        observation: PyTree[ArrayLike],
        mask: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
        player: ArrayLike = 0,
    ) -> Array:
        """The action for `env.observe(state)` and `env.action_mask(state)` of one env.

        It is sampled if there is a `key`, and otherwise the most likely one. In a turn-based env,
        `player` is `state.current_player`.
        """
        return self._act(observation, None if mask is None else jnp.asarray(mask), key, player)

    @jit
    def _act(self, observation: Any, mask: Any, key: Any, player: ArrayLike) -> Array:
        seen, legal = self.seating.lift((observation, mask))
        noise = self.draw_noise(jax.random.key(0) if key is None else key, (1, 1))[0, 0]
        policy = self.replace(greedy=key is None)
        return self.seating.lower(policy._actions(seen, legal, self.seating.to_move(player), noise))

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.action_space.noise(key, (*shape, self.seating.num_seats))

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        return None, jax.vmap(self._actions)(view.observation, view.mask, view.to_move, noise), None

    def _actions(self, observation: Any, mask: Any, to_move: Array, noise: Array) -> Array:
        def choose(player: Array, tiles: Array, mask: Any, noise: Array) -> Array:
            outputs = sum_at(self.weights, tiles)[player]
            choices = distribution(self.action_space, outputs, mask)
            action = choices.mode() if self.greedy or self.are_values else choices.from_noise(noise)
            return self.action_space.from_unit(action, mask)

        return jax.vmap(choose)(self._seated(to_move), self._tiles(observation), mask, noise)

    def _tiles(self, observation: Any) -> Int[Array, "seats active"]:
        return self.coder(flat_inputs(observation, 1, self.seating.num_seats))

    def _seated(self, to_move: Array) -> Int[Array, " seats"]:
        """The player in each seat."""
        return jnp.arange(len(to_move)) if self.seating.simultaneous else to_move.argmax()[None]


def output_shape(space: Space) -> tuple[int, ...]:
    if isinstance(space, Discrete | MultiDiscrete):
        return space.logits_shape
    if isinstance(space, Box) and np.issubdtype(space.dtype, np.floating):
        return 2, *space.shape
    raise InputError(f"actions must be Discrete, MultiDiscrete or a real Box: {space}")


def num_outputs(space: Space) -> int:
    return math.prod(output_shape(space))


def distribution(space: Space, outputs: Float[Array, " outputs"], mask: Any) -> Distribution:
    """A continuous action is drawn with each bounded range as -1 to 1."""
    outputs = outputs.reshape(output_shape(space))
    parameters = normal_parameters(outputs) if isinstance(space, Box) else outputs
    return space.distribution(parameters, mask)


def normal_parameters(outputs: Float[Array, "2 ..."]) -> tuple[Array, Array]:
    """The mean and a bounded log standard deviation, whose gradient passes through the bounds."""
    mean, log_std = outputs
    return mean, log_std + jax.lax.stop_gradient(log_std.clip(*_LOG_STD) - log_std)
