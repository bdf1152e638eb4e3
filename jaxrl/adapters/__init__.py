"""jaxrl's envs for Gymnasium and PettingZoo, and Gymnasium's, gymnax's and Pgx's for jaxrl.

Each function imports its library when it is called, so none needs the others installed.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jaxrl.adapters.gymnax_env import from_gymnax
from jaxrl.adapters.pgx_env import from_pgx
from jaxrl.core import Env, TurnBasedEnv
from jaxrl.core.extras import require

if TYPE_CHECKING:
    import gymnasium

__all__ = [
    "from_gymnasium",
    "from_gymnax",
    "from_pgx",
    "to_gymnasium",
    "to_gymnasium_vector",
    "to_pettingzoo",
]


def from_gymnasium(
    make_env: "str | Callable[[], gymnasium.Env]",
    *,
    max_steps: int | None = None,
    reference_point: Sequence[float] | None = None,
    objective_names: Sequence[str] | None = None,
) -> Env:
    """A Gymnasium or MO-Gymnasium env as a jaxrl env, which steps on the host.

    It works under `jit`, `vmap` and `scan`, with one call to Python for each batch, but has no
    gradient and cannot be exported. A state holds its episode's seed and actions, so any state can
    be stepped again, in any process, if the env is reproducible. If not, that raises an error.

    Args:
        make_env: A function that makes a new env each time, or an id for `gymnasium.make`.
        max_steps: Where an episode is truncated. By default, the env's `TimeLimit`, or else 1,000.
        reference_point: The origin for hypervolume, `[objectives]`, in units of return. By default
            it is 0 if the env's `reward_space` has no negative rewards.
        objective_names: One for each objective, for tables and plots.
    """
    require("gymnasium", "adapters")
    from jaxrl.adapters.host_env import adapt

    return adapt(make_env, max_steps, reference_point, objective_names)


def to_gymnasium(env: Env, render_mode: str | None = None) -> "gymnasium.Env":
    """A one-player env as a `gymnasium.Env`, with NumPy values.

    With several objectives it is an MO-Gymnasium env: rewards are `[objectives]`, and it has
    `reward_space` and `reward_dim`. Any mask is `info["action_mask"]`, as `action_space.sample`
    takes it. The attributes `jax_env` and `jax_state` are the env and its current state.

    `render_mode` is "ansi", "rgb_array", either with "_list", or "human". A picture is
    `env.render(state)` if the env defines it, and otherwise shows the step, reward and observation.
    """
    require("gymnasium", "adapters")
    from jaxrl.adapters.gymnasium_envs import with_rendering

    return with_rendering(env, render_mode)


def to_gymnasium_vector(
    env: Env,
    num_envs: int,
    *,
    autoreset_mode: "str | gymnasium.vector.AutoresetMode" = "NextStep",
) -> "gymnasium.vector.VectorEnv":
    """Like `to_gymnasium`, for `num_envs` envs that one compiled call steps together.

    `autoreset_mode` is one of Gymnasium's: "NextStep", "SameStep" or "Disabled". Any mask is
    `info["action_mask"]`, int8 `[envs, *env.action_space.mask_shape]`.
    """
    require("gymnasium", "adapters")
    from jaxrl.adapters.gymnasium_envs import GymnasiumVectorEnv

    return GymnasiumVectorEnv(env, num_envs, autoreset_mode)


def to_pettingzoo(env: Env) -> Any:
    """A turn-based env as a `pettingzoo.AECEnv`, and any other as a `pettingzoo.ParallelEnv`.

    The agents are `player_0`, `player_1` and so on. A turn-based env with a mask observes
    `{"observation": ..., "action_mask": ...}`; a parallel one has `infos[agent]["action_mask"]`.
    The attributes `jax_env` and `jax_state` are the env and its current state.
    """
    require("pettingzoo", "adapters")
    from jaxrl.adapters.pettingzoo_envs import PettingZooParallelEnv, PettingZooTurnBasedEnv

    turn_based = isinstance(env, TurnBasedEnv)
    return PettingZooTurnBasedEnv(env) if turn_based else PettingZooParallelEnv(env)
