"""A trunk with the linear heads that an env's actions and objectives call for."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxrl.core import Box, Discrete, MultiDiscrete, Space
from jaxrl.core.errors import InputError
from jaxrl.core.players import View
from jaxrl.networks.shared_features import dense


class ActorCritic(nn.Module):
    """Maps views `[time, envs]` to each seat's action parameters and values."""

    trunk: nn.Module
    action_space: Space  # of one seat
    num_seats: int
    num_objectives: int

    @nn.nowrap
    def initial_memory(self, shape: tuple[int, int]) -> Any:
        """The trunk's memory for `(envs, players)`, or None if it has none."""
        return self.trunk.initial_memory(shape) if hasattr(self.trunk, "initial_memory") else None

    @nn.compact
    def __call__(
        self, view: View, memory: Any
    ) -> tuple[Any, Float[Array, "time envs seats objectives"], Any]:
        observation = view.observation
        if all(leaf.shape[2] == 1 for leaf in jax.tree.leaves(observation)):
            # Even where players see the same, each needs a seat: for its memory, action and value.
            observation = jax.tree.map(self._for_each_seat, observation)
        if memory is None:
            features = self.trunk(observation)
        else:
            *features, memory = self.trunk(observation, memory, view.first, view.active)
        if not isinstance(features, tuple | list) or len(features) != 2:
            raise InputError("a network must return (actor_features, critic_features)")
        actor, critic = map(self._for_each_seat, features)
        if not getattr(self.trunk, "gives_logits", False):
            actor = self._action_parameters(actor)
        return actor, dense(self.num_objectives, "value")(critic), memory

    @nn.nowrap
    def _for_each_seat(self, leaf: Array) -> Array:
        return jnp.broadcast_to(leaf, (*leaf.shape[:2], self.num_seats, *leaf.shape[3:]))

    def _action_parameters(self, features: Array) -> Any:
        def head(shape: tuple[int, ...], gain: float) -> Array:
            layer = dense(math.prod(shape), "action", init=nn.initializers.orthogonal(gain))
            return layer(features.reshape(-1, features.shape[-1])).reshape(
                *features.shape[:-1], *shape
            )

        # The small gain starts a discrete policy close to uniform.
        match self.action_space:
            case Discrete() as space:
                return head(space.mask_shape, gain=0.01)
            case MultiDiscrete() as space:
                return head(space.logits_shape, gain=0.01)
            case Box(shape=shape, dtype=dtype) if jnp.issubdtype(dtype, jnp.floating):
                return head(shape, gain=1.0), self.param("log_std", lambda _: jnp.zeros(shape))
        raise InputError(
            f"actions must be Discrete, MultiDiscrete or a real Box: {self.action_space}"
        )
