"""What a region gains by leaving a plan or a trained policy, to which the others keep."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxrl.algorithms.ascent import solve
from jaxrl.analysis.rice import equilibrium
from jaxrl.analysis.rice.equilibrium import Replies
from jaxrl.analysis.rice.planning import STEPS, check_discount_rate, planning_env
from jaxrl.core import MultiDiscrete, rollout
from jaxrl.core.compiling import QUICK_TO_COMPILE
from jaxrl.core.errors import InputError
from jaxrl.core.players import View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.actions import num_rates
from jaxrl.envs.rice.episodes import (
    Choices,
    as_actions,
    choices_in_force,
    choices_of,
    discounted_returns,
    period_states,
)

EPISODES = 32  # behind each gain
_SAMPLED = 2  # episodes against which a region plans
_NOBODY = -1


def best_response_gains(
    env: Rice,
    policy: Agent | ArrayLike,
    key: PRNGKeyArray | None = None,
    *,
    discount_rate: float = 0.0,
    steps: int = STEPS,
) -> Float[np.ndarray, " regions"]:
    """How much more return each region gets from its best plan, while the others keep to `policy`.

    The region is held to the protocol's bounds, and makes its own moves in talks. The search is
    local, so each gain is a lower bound.

    Args:
        env: The env that `policy` acts in.
        policy: Actions as `rice.replay` takes them, against which a region may choose any rates.
            Or a trained policy, which goes on reacting, and against which a region is held to the
            env's levels and masks. The gain is then a mean over sampled episodes.
        key: Samples those episodes.
        discount_rate: Per year.
        steps: Of gradient ascent.
    """
    check_discount_rate(discount_rate)
    plain = planning_env(env)
    if not isinstance(policy, Agent):
        choices = jax.device_get(choices_of(env, policy))
        trades = env.trade and (choices.export_limit.any() or choices.import_bids.any())
        if not (trades or equilibrium.rules_trade(env)):
            choices = choices.domestic
        search = equilibrium.against(plain, choices, discount_rate)
        return equilibrium.gains(search, solve(search, steps))
    if key is None:
        raise InputError("a trained policy needs a key, to sample its episodes")
    record_key, play_key = jax.random.split(key)
    search = against_policy(env, policy, record_key, discount_rate)
    replies = search.joint(solve(search, steps).best_point)
    return gains(env, policy, replies, play_key, discount_rate).mean(1)


class Reactions(Replies):
    """Replies to a policy in a continuous env, with gradients through how the others react.

    Of `others`, only the start is taken. What it lacks of the rates is left to the policy.
    """

    policy: Agent = struct.field(kw_only=True)
    key: PRNGKeyArray = struct.field(kw_only=True)

    def start(self) -> Choices:
        return self._usual()

    def payoff(self, region: Array, own: Choices, others: Choices) -> Array:
        regions = self.env.num_players
        everyone = jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], regions, 1), own)
        agent = _deviator(self.env, self.policy, region, everyone)
        episodes = _episodes(self.policy, _SAMPLED)
        return _play(self.env, agent, self.key, self.discount_rate, episodes)[0][:, region].mean()

    @property
    def step_size(self) -> float:
        return 0.01  # it starts from the policy's own actions

    @property
    def _span(self) -> int:
        return -(-self.env.calibration.num_periods // 4)


def against_policy(
    env: Rice,
    policy: Agent,
    key: PRNGKeyArray,
    discount_rate: float,
    *,
    trade: bool = True,
    episodes: int = EPISODES,
) -> Replies:
    """The search for replies. Without `trade`, a region leaves that to the policy."""
    others = sample_choices(env, policy, key, episodes)
    others = others if trade else others.domestic
    if env.continuous:
        return Reactions(env, others, discount_rate, policy=policy, key=key)
    return Replies(planning_env(env), others, discount_rate)


def sample_choices(
    env: Rice, policy: Agent, key: PRNGKeyArray, episodes: int = EPISODES
) -> Choices:
    """The choices `[episodes, periods, ...]` in the first few of `episodes` of `policy`."""
    shape = env.max_steps, env.action_space.shape[1]
    agent = _Deviator(env, policy, _NOBODY, np.zeros(shape), np.zeros(shape[1], bool))
    actions = _play_once(env, agent, key, 0.0, _episodes(policy, episodes))[1]
    # Only continuous rates are clipped by the talks. Levels can be read directly, which saves a
    # compilation.
    read = choices_in_force if env.continuous and env.negotiation else choices_of
    return jax.vmap(read, (None, 1))(env, actions)


def gains(
    env: Rice,
    policy: Agent,
    replies: Choices,
    key: PRNGKeyArray,
    discount_rate: float,
    episodes: int = EPISODES,
) -> Float[np.ndarray, "regions episodes"]:
    """What each region's part of `replies` adds to its return, in episodes of the same chance."""

    def returns(region: int) -> np.ndarray:
        plan, planned = jax.device_get(_plan(env, region, replies))
        agent = _Deviator(env, policy, region, plan, planned)
        played = _play_once(env, agent, key, discount_rate, _episodes(policy, episodes))
        return np.asarray(played[0], float)

    kept = returns(_NOBODY)
    return np.stack([(returns(region) - kept)[:, region] for region in range(env.num_players)])


class _Deviator(Agent):
    """`policy`, but in the `planned` entries `region` takes the allowed action nearest its plan."""

    env: Rice
    policy: Agent
    region: ArrayLike
    plan: Float[ArrayLike, "steps entries"]
    planned: Bool[ArrayLike, " entries"]

    def initial_memory(self, num_envs: int) -> tuple[Any, Int[Array, ""]]:
        return self.policy.initial_memory(num_envs), jnp.zeros((), int)

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        memory, step = memory
        memory, action, _ = self.policy.decide(memory, view, noise)
        own = jnp.asarray(self.plan)[step]
        if isinstance(space := self.env.action_space, MultiDiscrete):
            closeness = -abs(jnp.arange(max(space.sizes))[:, None] - own)
            mask = None if view.mask is None else view.mask[:, self.region].reshape(len(action), -1)
            own = space.per_player().distribution(closeness[None], mask).mode()
        is_own = (jnp.arange(self.env.num_players)[:, None] == self.region) & self.planned
        rows = action.reshape(-1, *space.shape)
        mixed = jnp.where(is_own, own.reshape(-1, 1, space.shape[1]), rows)
        return (memory, step + 1), mixed.reshape(action.shape), None


def _deviator(env: Rice, policy: Agent, region: ArrayLike, choices: Choices) -> _Deviator:
    return _Deviator(env, policy, region, *_plan(env, region, choices))


@jit
def _plan(env: Rice, region: ArrayLike, choices: Choices) -> tuple[Array, Array]:
    """The region's actions in the env's units, and which of their entries `choices` decide."""
    plan = as_actions(env, choices)[:, region] * env.top_level
    planned = jnp.ones(plan.shape[1], bool)
    if choices.import_bids is None:
        planned = planned.at[2 : num_rates(env.num_players, env.trade)].set(False)
    return plan, planned


def _episodes(policy: Agent, wanted: int) -> int:
    """The env has no chance of its own, so one episode tells all of a policy that has none."""
    return 1 if getattr(policy, "greedy", False) else wanted


def _play(
    env: Rice, agent: Agent, key: PRNGKeyArray, discount_rate: float, episodes: int
) -> tuple[Array, Array]:
    """Returns `[episodes, regions]`, and the actions `[steps, episodes, ...]` of the first few."""
    trajectory = rollout(env, agent, key, num_envs=episodes)
    periods = period_states(env, trajectory.state)
    returns = jax.vmap(discounted_returns, (None, 1, None))(env, periods, discount_rate)
    actions = trajectory.action[:, :_SAMPLED]
    return returns, actions.reshape(*actions.shape[:2], *env.action_space.shape)


_play_once = jax.jit(_play, static_argnames="episodes", compiler_options=QUICK_TO_COMPILE)
