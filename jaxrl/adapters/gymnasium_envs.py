"""One-player envs behind Gymnasium's two interfaces, and MO-Gymnasium's vector rewards."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxrl.adapters import rendering, spaces, stepping
from jaxrl.adapters.stepping import Sight
from jaxrl.core import Env, forks
from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError

Info = dict[str, Any]
_FRAME_RATE = 30


class _OnePlayer:
    def __init__(self, env: Env) -> None:
        self.jax_env = stepping.placed(env)
        self.jax_state: Any = None
        if env.num_players > 1:
            raise InputError(
                f"{type(env).__name__} has {env.num_players} players, but Gymnasium's envs have "
                "one; use jaxrl.adapters.to_pettingzoo"
            )
        if env.num_objectives > 1:
            self.reward_dim = env.num_objectives
            self.reward_space = spaces.reward_space(env.num_objectives)
        self._actions = env.action_space

    def _keep(self, result: tuple[Any, Sight]) -> Sight:
        self.jax_state, sight = result
        return stepping.on_host(sight)

    def _check_started(self) -> None:
        if self.jax_state is None:
            raise gymnasium.error.ResetNeeded("call reset first")


class GymnasiumEnv(_OnePlayer, gymnasium.Env):
    def __init__(self, env: Env, render_mode: str | None = None) -> None:
        super().__init__(env)
        # Gymnasium's checker makes the env again in each mode, which not every entry point takes.
        if render_mode is not None:
            self.metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": _FRAME_RATE}
        self.render_mode = render_mode
        self.observation_space = spaces.convert_space(env.observation_space)
        self.action_space = spaces.convert_space(env.action_space)
        self._twin: int | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        return self._report(self._compute("_reset", stepping.draw_seeds(self.np_random)))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        sight = self._compute("_step", action)
        observation, info = self._report(sight)
        reward = spaces.convert_reward(sight.reward)
        return observation, reward, bool(sight.terminated), bool(sight.truncated), info

    def render(self) -> Any:
        return None if self.render_mode is None else self._compute("_render")

    def _compute(self, method: str, *args: Any) -> Any:
        """Call a method that needs JAX.

        JAX cannot run in a forked process, so there a copy of this env, its twin, runs the method
        in a fresh interpreter.
        """
        if not forks.is_stranded():
            return getattr(self, method)(*args)
        if self._twin is None:
            self._twin = forks.call_afresh(_make_twin, self.jax_env, self.render_mode)
        result, self.jax_state = forks.call_afresh(_ask_twin, self._twin, method, *args)
        return result

    def _reset(self, seed: np.ndarray) -> Sight:
        return self._keep(stepping.reset(self.jax_env, seed))

    def _step(self, action: Any) -> Sight:
        self._check_started()
        action = stepping.as_action(action, self._actions)
        return self._keep(stepping.step(self.jax_env, self.jax_state, action))

    def _render(self) -> Any:
        self._check_started()
        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_picture
        return draw(self.jax_env, self.jax_state)

    def _report(self, sight: Sight) -> tuple[Any, Info]:
        observation = spaces.convert_value(sight.observation, self.observation_space)
        if sight.mask is None:
            return observation, {}
        return observation, {"action_mask": spaces.convert_mask(sight.mask, self._actions)}


def with_rendering(env: Env, render_mode: str | None) -> gymnasium.Env:
    """A `GymnasiumEnv`, inside Gymnasium's wrapper for a window or a list of frames if needed."""
    modes = None, "ansi", "ansi_list", "human", "rgb_array", "rgb_array_list"
    check_choice("render_mode", render_mode, modes)
    if render_mode == "human":
        return gymnasium.wrappers.HumanRendering(GymnasiumEnv(env, "rgb_array"))
    if render_mode is not None and render_mode.endswith("_list"):
        return gymnasium.wrappers.RenderCollection(
            GymnasiumEnv(env, render_mode.removesuffix("_list"))
        )
    return GymnasiumEnv(env, render_mode)


_twins: list[GymnasiumEnv] = []  # filled only in that fresh interpreter


def _make_twin(env: Env, render_mode: str | None) -> int:
    _twins.append(GymnasiumEnv(env, render_mode))
    return len(_twins) - 1


def _ask_twin(number: int, method: str, *args: Any) -> tuple[Any, Any]:
    return getattr(_twins[number], method)(*args), _twins[number].jax_state


class GymnasiumVectorEnv(_OnePlayer, VectorEnv):
    def __init__(self, env: Env, num_envs: int, autoreset_mode: str | AutoresetMode) -> None:
        super().__init__(env)
        check_count("num_envs", num_envs)
        name = getattr(autoreset_mode, "value", autoreset_mode)
        check_choice("autoreset_mode", name, [mode.value for mode in AutoresetMode])
        self._mode = AutoresetMode(name)
        self.metadata = {"autoreset_mode": self._mode, "render_modes": []}
        self.num_envs = num_envs
        self.single_observation_space = spaces.convert_space(env.observation_space)
        self.single_action_space = spaces.convert_space(env.action_space)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._done = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """One `seed` serves all envs. `options["reset_mask"]`, `[envs]`, resets only some."""
        super().reset(seed=seed)
        if (chosen := (options or {}).get("reset_mask")) is None:
            self._done = np.zeros(self.num_envs, bool)
            return self._report(self._keep(stepping.reset_all(self.jax_env, self._seeds())))
        self._check_started()
        chosen = np.asarray(chosen)
        if (chosen.dtype, chosen.shape) != (bool, (self.num_envs,)):
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {chosen!r}")
        self._done = self._done & ~chosen
        return self._report(self._restart(chosen))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        self._check_started()
        actions = stepping.as_action(actions, self._actions, (self.num_envs,))
        sight = self._keep(stepping.step_all(self.jax_env, self.jax_state, actions))
        if self._mode is AutoresetMode.NEXT_STEP and self._done.any():
            sight = self._restart(self._done)
        self._done = sight.terminated | sight.truncated
        observation, info = self._report(sight)
        if self._mode is AutoresetMode.SAME_STEP and self._done.any():
            final = self._final(observation, sight)
            observation, info = self._report(self._restart(self._done))
            info |= final
        return observation, sight.reward, sight.terminated, sight.truncated, info

    def _seeds(self) -> np.ndarray:
        return stepping.draw_seeds(self.np_random, (self.num_envs,))

    def _restart(self, chosen: np.ndarray) -> Sight:
        return self._keep(stepping.reset_some(self.jax_env, self.jax_state, self._seeds(), chosen))

    def _report(self, sight: Sight) -> tuple[Any, Info]:
        observation = spaces.convert_value(sight.observation, self.single_observation_space)
        return observation, _mask_info(sight, np.ones(self.num_envs, bool))

    def _final(self, observation: Any, sight: Sight) -> Info:
        last = np.full(self.num_envs, None)
        for index in np.flatnonzero(self._done):
            last[index] = jax.tree.map(lambda leaf, index=index: leaf[index], observation)
        return {
            "final_obs": last,
            "_final_obs": self._done.copy(),
            "final_info": _mask_info(sight, self._done.copy()),
            "_final_info": self._done.copy(),
        }


def _mask_info(sight: Sight, present: np.ndarray) -> Info:
    """Gymnasium pairs each entry with one that says which envs have it."""
    if sight.mask is None:
        return {}
    return {"action_mask": sight.mask.astype(np.int8), "_action_mask": present}
