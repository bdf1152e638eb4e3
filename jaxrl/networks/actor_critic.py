"""A trunk with the linear heads that an env's actions and objectives call for."""

import math
from typing import Any

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxrl.core import Box, Discrete, MultiDiscrete, Space
from jaxrl.core.errors import InputError
from jaxrl.core.players import View
from jaxrl.networks.games import GameMLP, for_each_seat
from jaxrl.networks.recurrent import Recurrent
from jaxrl.networks.shared_features import HIDDEN_INIT, dense


class ActorCritic(nn.Module):
    """Maps views `[time, envs]` to each seat's action parameters and values."""

    trunk: nn.Module
    action_space: Space  # of one seat
    num_seats: int
    num_objectives: int
    mean_gain: float = 1.0  # of the first weights behind a continuous action
    first_std: float = 1.0  # of that action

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
        batch = (*view.first.shape, self.num_seats)
        shapes = jax.tree.map(jnp.shape, observation)
        try:
            if memory is None:
                features = self.trunk(observation)
            else:
                *features, memory = self.trunk(observation, memory, view.first, view.active)
        except (TypeError, ValueError, flax.errors.ScopeParamShapeError) as error:
            error.add_note(f"A network is given [time, envs, seats, ...]; here {shapes}")
            raise
        actor, critic = map(self._for_each_seat, self._checked(features, batch))
        if not getattr(self.trunk, "gives_logits", False):
            actor = self._action_parameters(actor)
        elif actor.shape[3:] != (wanted := getattr(self.action_space, "logits_shape", None)):
            raise InputError(
                f"{type(self.trunk).__name__} gives logits of shape {actor.shape[3:]}, but the "
                f"actions {self.action_space} need {wanted or 'features, not logits'}"
            )
        return actor, self._linear(self.num_objectives, "value", HIDDEN_INIT)(critic), memory

    @nn.nowrap
    def _checked(self, features: Any, batch: tuple[int, ...]) -> Any:
        if not isinstance(features, tuple | list) or len(features) != 2:
            raise InputError("a network must return (actor_features, critic_features)")
        ranks = (4, 5) if getattr(self.trunk, "gives_logits", False) else (4,)
        for shape in map(jnp.shape, features):
            if len(shape) not in ranks or shape[:3] not in (batch, (*batch[:2], 1)):
                raise InputError(
                    f"{type(self.trunk).__name__} must return features of shape [time, envs, "
                    f"seats, features], here {(*batch, 'any')}, not {shape}. Keep the three "
                    "leading axes, and flatten the rest: x.reshape(*x.shape[:3], -1)"
                )
        return features

    @nn.nowrap
    def _for_each_seat(self, leaf: Array) -> Array:
        return jnp.broadcast_to(leaf, (*leaf.shape[:2], self.num_seats, *leaf.shape[3:]))

    @nn.nowrap
    def _asks_for(self, option: str) -> bool:
        """Whether the trunk, or a recurrent one's dense layers, sets an option of `GameMLP`."""
        layers = self.trunk.encoder if isinstance(self.trunk, Recurrent) else self.trunk
        return isinstance(layers, GameMLP) and getattr(layers, option)

    def _linear(self, size: int, name: str, init: nn.initializers.Initializer) -> nn.Module:
        if self._asks_for("per_player"):
            return for_each_seat(nn.Dense)(size, kernel_init=init, param_dtype=float, name=name)
        return dense(size, name, init=init)

    def _action_parameters(self, features: Array) -> Any:
        def head(shape: tuple[int, ...], gain: float) -> Array:
            layer = self._linear(math.prod(shape), "action", nn.initializers.orthogonal(gain))
            return layer(features).reshape(*features.shape[:-1], *shape)

        # The small gain starts a discrete policy close to uniform.
        match self.action_space:
            case Discrete() as space:
                return head(space.mask_shape, gain=0.01)
            case MultiDiscrete() as space if self._asks_for("ordinal"):
                outputs = head((*space.shape[:-1], 2, len(space.sizes)), gain=0.01)
                return _bell_logits(outputs, space.sizes)
            case MultiDiscrete() as space:
                return head(space.logits_shape, gain=0.01)
            case Box(shape=shape, dtype=dtype) if jnp.issubdtype(dtype, jnp.floating):
                seats = (self.num_seats,) * self._asks_for("per_player")
                first = jnp.full(seats + shape, math.log(self.first_std), float)
                return head(shape, self.mean_gain), self.param("log_std", lambda _: first)
        raise InputError(
            f"actions must be Discrete, MultiDiscrete or a real Box: {self.action_space}"
        )


def _bell_logits(
    outputs: Float[Array, "... 2 entries"], sizes: tuple[int, ...]
) -> Float[Array, "... choices entries"]:
    """A Gaussian's log-density at levels spread from -1 to 1, from its centre and log-precision."""
    levels = 2 * np.arange(max(sizes))[:, None] / np.maximum(np.array(sizes) - 1, 1) - 1
    centre, precision = outputs[..., :1, :], jnp.exp(jnp.minimum(outputs[..., 1:, :], 10))
    return precision * levels * (centre - levels / 2)
