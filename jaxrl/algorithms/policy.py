"""A trained policy: a network, its parameters and its observation normaliser."""

from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, PyTree

from jaxrl.core import Box, Discrete, Env, Space
from jaxrl.core.distributions import Distribution
from jaxrl.core.errors import InputError
from jaxrl.core.moments import Moments, UnitFreeMoments
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent, reset_batch
from jaxrl.networks.actor_critic import ActorCritic
from jaxrl.networks.mlp import MLP


class Policy(Agent):
    """Give it to `jaxrl.rollout` or `jaxrl.evaluate`, or call `act`. All players share it.

    Attributes:
        params: The Flax parameters.
        observation_moments: The normaliser: for each observation leaf, its running statistics or
            None. They change in training only.
        greedy: Whether rollouts take the most likely action; `policy.replace(greedy=True)`.
        unit_actions: Whether the network sees each bounded range of actions as -1 to 1.
    """

    params: Any
    observation_moments: tuple[Moments | None, ...]
    network: ActorCritic = struct.field(pytree_node=False)
    seating: Seating = struct.field(pytree_node=False)
    observation_spaces: tuple[Space, ...] = struct.field(pytree_node=False)
    greedy: bool = struct.field(pytree_node=False, default=False)
    unit_actions: bool = struct.field(pytree_node=False, default=False)

    @classmethod
    def create(cls, key: PRNGKeyArray, env: Env, network: nn.Module | None = None) -> Self:
        """An untrained policy for `env`, with no normaliser. `network` is by default `MLP()`."""
        return new_policy(key, env, MLP() if network is None else network, False, True, cls)

    def act(
        self,
        observation: PyTree[ArrayLike],
        mask: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Array:
        """The action for `env.observe(state)` and `env.action_mask(state)` of one env.

        It is sampled if there is a `key`, and otherwise the most likely one.
        """
        if hasattr(self.network.trunk, "initial_memory"):
            raise InputError("this policy is recurrent: use act_with_memory, or jaxrl.rollout")
        return self.act_with_memory(None, observation, mask, key)[1]

    def act_with_memory(
        self,
        memory: Any,
        observation: PyTree[ArrayLike],
        mask: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
        player: ArrayLike = 0,
    ) -> tuple[Any, Array]:
        """Like `act`, returning `(memory, action)`. Start each episode with `memory=None`.

        In a turn-based env, `player` is `state.current_player`.
        """
        shapes = [np.shape(leaf) for leaf in jax.tree.leaves(observation)]
        if isinstance(observation, list) and shapes != [x.shape for x in self.observation_spaces]:
            raise InputError(
                f"act takes an array of shape {self.observation_spaces[0].shape}, not a list; "
                "pass jnp.asarray(observation)"
            )
        _check_shapes(self, shapes)
        mask = jnp.asarray(mask) if isinstance(mask, list) else mask
        return self._act(memory, observation, mask, key, player)

    @jit
    def _act(
        self, memory: Any, observation: Any, mask: Any, key: Any, player: ArrayLike
    ) -> tuple[Any, Array]:
        if mask is not None:
            self.network.action_space._checked(mask)
        seen, legal = self.seating.lift(jax.tree.map(jnp.asarray, (observation, mask)))
        no = jnp.asarray(False)
        view = add_axis(View(seen, legal, self.seating.to_move(player), first=no, done=no))
        noise = self.draw_noise(jax.random.key(0) if key is None else key, (1, 1))[0]
        memory = self.initial_memory(1) if memory is None else memory
        memory, action, _ = self.replace(greedy=key is None).decide(memory, view, noise)
        return memory, self.seating.lower(action[0])

    def initial_memory(self, num_envs: int) -> Any:
        return self.network.initial_memory((num_envs, self.seating.num_players))

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.network.action_space.noise(key, (*shape, self.seating.num_seats))

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        distribution, _, memory = forward(self, encode(self, add_axis(view)), memory)
        action = distribution.mode() if self.greedy else distribution.from_noise(noise[None])
        return memory, env_action(self, action[0], view.mask), None


def new_policy(
    key: PRNGKeyArray,
    env: Env,
    trunk: nn.Module,
    normalize: bool,
    unit_free: bool = False,
    kind: Any = Policy,
) -> Any:
    """A `kind` of policy. If `unit_free`, neither normaliser nor actions depend on units."""
    if not isinstance(trunk, nn.Module):
        raise InputError(f"network must be an instance of a Flax module, not {trunk!r}")
    seating = Seating.of(env)
    spaces = tuple(jax.tree.leaves(env.observation_space))
    actions = seating.seat_space(env.action_space)
    # Andrychowicz et al. (2021) found best a start near the middle, with a deviation of 0.5.
    start = (0.01, 0.5) if unit_free else (1.0, 1.0)
    network = ActorCritic(trunk, actions, seating.num_seats, env.num_objectives, *start)
    normalizer = UnitFreeMoments if unit_free else Moments
    moments = tuple(
        normalizer.start(space.shape[seating.simultaneous :])
        if normalize and isinstance(space, Box) and (unit_free or _is_real(space))
        else None
        for space in spaces
    )
    policy = kind(None, moments, network, seating, spaces, unit_actions=unit_free)
    view = encode(policy, add_axis(View.of(env, reset_batch(env, key, 1))))
    return policy.replace(params=network.init(key, view, policy.initial_memory(1))["params"])


def env_action(policy: Policy, action: Array, mask: Array | None) -> Array:
    """A draw from the network's distribution, as the env takes it."""
    space = policy.network.action_space
    return space.from_unit(action, mask) if policy.unit_actions else space.clip(action)


def encode(policy: Policy, view: View) -> View:
    """Views `[time, envs]` as the network takes them: reals normalised, `Discrete` one-hot."""
    leaves, structure = jax.tree.flatten(view.observation)
    _check_shapes(
        policy, [leaf.shape[2 if policy.seating.simultaneous else 3 :] for leaf in leaves]
    )

    def encode_leaf(leaf: Array, space: Space, moments: Moments | None) -> Array:
        if isinstance(space, Discrete):
            return leaf[..., None] == jnp.arange(space.size)
        return leaf if moments is None else moments.standardize(leaf.astype(float))

    encoded = map(encode_leaf, leaves, policy.observation_spaces, policy.observation_moments)
    return view.replace(observation=jax.tree.unflatten(structure, encoded))


def absorb(policy: Policy, observation: PyTree[Array], live: Bool[Array, " envs"]) -> Policy:
    """`policy` with one step's observations, `[envs, seats, ...]`, added to its normaliser."""
    pairs = zip(policy.observation_moments, jax.tree.leaves(observation), strict=True)
    pooled = tuple(moments and moments.absorb(leaf.astype(float), live) for moments, leaf in pairs)
    return policy.replace(observation_moments=pooled)


def forward(policy: Policy, view: View, memory: Any) -> tuple[Distribution, Array, Any]:
    """Action distributions, values and the last memory, for encoded views `[time, envs]`."""
    parameters, value, memory = policy.network.apply({"params": policy.params}, view, memory)  # type: ignore[misc]
    return policy.network.action_space.distribution(parameters, view.mask), value, memory


def add_axis(view: View) -> View:
    return jax.tree.map(lambda leaf: leaf[None], view)


def _check_shapes(policy: Policy, given: list[tuple[int, ...]]) -> None:
    expected = [space.shape for space in policy.observation_spaces]
    if given != expected:
        batched = [shape[1:] for shape in given] == expected
        advice = (
            "for a batch, use jax.vmap(policy.act)"
            if batched
            else "jaxrl.load_env gives the env that a saved policy was trained in"
        )
        raise InputError(
            f"this policy takes observations of shape {expected}, not {given}; {advice}"
        )


def _is_real(space: Space) -> bool:
    return isinstance(space, Box) and jnp.issubdtype(space.dtype, jnp.floating)
