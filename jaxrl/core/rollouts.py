"""The one loop that steps a batch of envs with a policy."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jaxrl.core.checks import check_count
from jaxrl.core.env import Env, check_static
from jaxrl.core.errors import InputError
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import Polymorphic, select, traceable_method

PolicyFunction = Callable[[Any, Any, PRNGKeyArray], Array]


class Agent(Polymorphic):
    """A policy as the rollout sees it: for a whole batch of envs, with a seat axis."""

    def initial_memory(self, num_envs: int) -> Any:
        """What `decide` carries from step to step."""
        return None

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        """All the chance for `shape = (time, envs)`, drawn at once, which is cheaper."""
        return jax.random.split(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        """The next memory, actions `[envs, seats, ...]`, and a record to keep of this step."""
        raise NotImplementedError

    def review(self, env: Env, states: Any, record: Any) -> Any:
        """The record to keep, given the `states` after the step and before any reset."""
        return record

    def digest(self, memory: Any, env: Env, states: Any, record: Any) -> tuple[Any, Any]:
        """Like `review`, and with the next memory, for an agent that learns as it plays."""
        return memory, self.review(env, states, record)


class Trajectory(struct.PyTreeNode):
    """A rollout. Under `jit`, the fields that go unused cost nothing.

    Attributes:
        observation: Leaves `[time, envs, seats, ...]`, seen before each action. Simultaneous
            envs have a seat per player, all others have one.
        mask: `[time, envs, seats, ...]`, or None.
        active: `[time, envs, players]`, who moved. Nobody does once an episode is over.
        action: `[time, envs, seats, ...]`.
        reward: `[time, envs, players, objectives]`.
        state: `[time, envs]`, the state after each step and before any reset.
        record: `[time, ...]`, whatever the policy kept of each step.
        final_state: `[envs]`, the states from which to go on.
        final_memory: The policy's memory, likewise.
    """

    observation: PyTree[Array]
    mask: Bool[Array, "..."] | None
    active: Bool[Array, "time envs players"]
    action: Array
    reward: Float[Array, "time envs players objectives"]
    state: Any
    record: Any
    final_state: Any = None
    final_memory: Any = None


def rollout(
    env: Env,
    policy: Agent | PolicyFunction | None,
    key: PRNGKeyArray,
    *,
    num_envs: int = 1,
    num_steps: int | None = None,
    state: Any = None,
    memory: Any = None,
) -> Trajectory:
    """Play `policy` in a batch of envs.

    Args:
        env: The env.
        policy: A trained policy; a function `(observation, mask, key) -> action` for one env, in
            that env's own layout; or None for uniformly random legal actions.
        key: The source of all chance.
        num_envs: The size of the batch, unless `state` is given.
        num_steps: Steps per env, starting a new episode wherever one ends. None plays one whole
            episode per env: `env.max_steps` steps, with no resets.
        state: `[envs]`, where to start. By default, fresh episodes.
        memory: The policy's memory at `state`.
    """
    check_count("num_envs", num_envs)
    if num_steps is not None:
        check_count("num_steps", num_steps)
    if state is not None and jnp.ndim(state.done) != 1:
        raise InputError("state must be a batch of states, as from jax.vmap(env.reset)(keys)")
    return _rollout(env, as_agent(env, policy), key, state, memory, num_envs, num_steps)


def evaluate(
    env: Env, policy: Agent | PolicyFunction | None, key: PRNGKeyArray, *, num_episodes: int = 100
) -> Float[Array, "episodes ..."]:
    """Undiscounted returns of fresh episodes, `[episodes, *state.reward.shape]`.

    `policy` is anything that `rollout` takes.
    """
    check_count("num_episodes", num_episodes)
    return _returns(env, as_agent(env, policy), key, num_episodes)


def reset_batch(env: Env, key: PRNGKeyArray, num_envs: int) -> Any:
    """`num_envs` fresh states, each from a key of its own."""
    return jax.vmap(env.reset)(jax.random.split(key, num_envs))


@functools.partial(jax.jit, static_argnames=("num_envs", "num_steps"))
def _rollout(
    env: Env,
    agent: Agent,
    key: PRNGKeyArray,
    state: Any,
    memory: Any,
    num_envs: int,
    num_steps: int | None,
) -> Trajectory:
    length = env.max_steps if num_steps is None else num_steps
    start_key, noise_key, reset_key = jax.random.split(key, 3)
    state = reset_batch(env, start_key, num_envs) if state is None else state
    num_envs = len(state.done)
    memory = agent.initial_memory(num_envs) if memory is None else memory

    def restart_finished(state: Any, keys: PRNGKeyArray) -> Any:
        return select(state.done, jax.vmap(env._restart)(state, keys), state)

    def step(carry: tuple[Any, Any], inputs: tuple[Array, Array]) -> tuple[Any, Trajectory]:
        (state, memory), (noise, keys) = carry, inputs
        view = View.of(env, state)
        memory, action, record = agent.decide(memory, view, noise)
        state = jax.vmap(env.step)(state, jax.vmap(Seating.of(env).lower)(action))
        reward = state.reward.reshape(num_envs, env.num_players, env.num_objectives)
        memory, record = agent.digest(memory, env, state, record)
        row = Trajectory(view.observation, view.mask, view.active, action, reward, state, record)
        if num_steps is not None:
            state = jax.lax.cond(state.done.any(), restart_finished, lambda s, _: s, state, keys)
        return (state, memory), row

    shape = length, num_envs
    inputs = agent.draw_noise(noise_key, shape), jax.random.split(reset_key, shape)
    (state, memory), rows = jax.lax.scan(step, (state, memory), inputs)
    return rows.replace(final_state=state, final_memory=memory)


@functools.partial(jax.jit, static_argnames="num_episodes")
def _returns(env: Env, agent: Agent, key: PRNGKeyArray, num_episodes: int) -> Array:
    return rollout(env, agent, key, num_envs=num_episodes).state.reward.sum(0)


class _FunctionAgent(Agent):
    function: jax.tree_util.Partial
    seating: Seating = struct.field(pytree_node=False)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        def act(key: PRNGKeyArray, observation: Any, mask: Any) -> Array:
            action = self.function(*self.seating.lower((observation, mask)), key)
            return self.seating.lift(jnp.asarray(action))

        return memory, jax.vmap(act)(noise, view.observation, view.mask), None


def _random_action(env: Env, observation: Any, mask: Any, key: PRNGKeyArray) -> Array:
    return env.action_space.sample(key, mask)


def is_playable(policy: Any) -> bool:
    """Whether it is an `Agent`, or takes `(observation, mask, key)` when called or in `act`."""
    return isinstance(policy, Agent) or callable(policy) or hasattr(policy, "act")


def as_greedy(policy: Any) -> Any:
    """A trained policy as one that takes its likeliest actions. Any other is unchanged."""
    is_trained = isinstance(policy, Agent) and hasattr(policy, "greedy")
    return policy.replace(greedy=True) if is_trained else policy


def as_agent(env: Env, policy: Agent | PolicyFunction | None) -> Agent:
    check_static(env)
    if isinstance(policy, Agent):
        return policy
    if policy is None:
        policy = jax.tree_util.Partial(_random_action, env)
    elif not is_playable(policy):
        raise InputError(
            "a policy must be a trained policy or a function (observation, mask, key) -> action, "
            f"not a {type(policy).__name__}"
        )
    elif not isinstance(policy, jax.tree_util.Partial):
        method = "__call__" if callable(policy) else "act"
        policy = traceable_method(policy, method)
    return _FunctionAgent(policy, Seating.of(env))
