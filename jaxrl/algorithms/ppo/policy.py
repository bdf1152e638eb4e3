"""A trained policy: a network, its parameters and its observation normaliser."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, PyTree

from jaxrl.core import Box, Discrete, Env, Space
from jaxrl.core.distributions import Distribution
from jaxrl.core.errors import InputError
from jaxrl.core.moments import Moments
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent, reset_batch
from jaxrl.networks.actor_critic import ActorCritic


class Policy(Agent):
    """Give it to `jaxrl.rollout` or `jaxrl.evaluate`, or call `act`. All players share it.

    Attributes:
        params: The Flax parameters.
        observation_moments: The normaliser: for each observation leaf, its running statistics or
            None. They change in training only.
        greedy: Whether rollouts take the most likely action; `policy.replace(greedy=True)`.
    """

    params: Any
    observation_moments: tuple[Moments | None, ...]
    network: ActorCritic = struct.field(pytree_node=False)
    seating: Seating = struct.field(pytree_node=False)
    observation_spaces: tuple[Space, ...] = struct.field(pytree_node=False)
    greedy: bool = struct.field(pytree_node=False, default=False)

    @jit
    def act(
        self,
        observation: PyTree[ArrayLike],
        mask: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Array:
        """The action for `env.observe(state)` and `env.action_mask(state)` of one env.

        It is sampled if there is a `key`, and otherwise the most likely one.
        """
        if self.initial_memory(1) is not None:
            raise InputError("this policy is recurrent: use act_with_memory, or jaxrl.rollout")
        return self.act_with_memory(None, observation, mask, key)[1]

    @jit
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
        return memory, self.network.action_space.clip(action[0]), None


def new_policy(key: PRNGKeyArray, env: Env, trunk: nn.Module, normalize: bool) -> Policy:
    seating = Seating.of(env)
    spaces = tuple(jax.tree.leaves(env.observation_space))
    actions = seating.seat_space(env.action_space)
    network = ActorCritic(trunk, actions, seating.num_seats, env.num_objectives)
    moments = tuple(
        Moments.start(space.shape[seating.simultaneous :])
        if normalize and _is_real(space)
        else None
        for space in spaces
    )
    policy = Policy(None, moments, network, seating, spaces)
    view = encode(policy, add_axis(View.of(env, reset_batch(env, key, 1))))
    return policy.replace(params=network.init(key, view, policy.initial_memory(1))["params"])


def encode(policy: Policy, view: View) -> View:
    """Views `[time, envs]` as the network takes them: reals normalised, `Discrete` one-hot."""
    leaves, structure = jax.tree.flatten(view.observation)
    given = [leaf.shape[2 if policy.seating.simultaneous else 3 :] for leaf in leaves]
    expected = [space.shape for space in policy.observation_spaces]
    if given != expected:
        raise InputError(
            f"this policy takes observations of shape {expected}, not {given}; "
            "jaxrl.load_env gives the env that a saved policy was trained in"
        )

    def encode_leaf(leaf: Array, space: Space, moments: Moments | None) -> Array:
        if isinstance(space, Discrete):
            return leaf[..., None] == jnp.arange(space.size)
        return leaf if moments is None else moments.standardize(leaf)

    encoded = map(encode_leaf, leaves, policy.observation_spaces, policy.observation_moments)
    return view.replace(observation=jax.tree.unflatten(structure, encoded))


def absorb(policy: Policy, observation: PyTree[Array], live: Bool[Array, " envs"]) -> Policy:
    """`policy` with one step's observations, `[envs, seats, ...]`, added to its normaliser."""
    pairs = zip(policy.observation_moments, jax.tree.leaves(observation), strict=True)
    pooled = tuple(moments and moments.absorb(leaf, live) for moments, leaf in pairs)
    return policy.replace(observation_moments=pooled)


def forward(policy: Policy, view: View, memory: Any) -> tuple[Distribution, Array, Any]:
    """Action distributions, values and the last memory, for encoded views `[time, envs]`."""
    parameters, value, memory = policy.network.apply({"params": policy.params}, view, memory)  # type: ignore[misc]
    return policy.network.action_space.distribution(parameters, view.mask), value, memory


def add_axis(view: View) -> View:
    return jax.tree.map(lambda leaf: leaf[None], view)


def _is_real(space: Space) -> bool:
    return isinstance(space, Box) and jnp.issubdtype(space.dtype, jnp.floating)
