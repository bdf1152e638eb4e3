"""Envs behind PettingZoo's two interfaces: all players at once, or in turn."""

from typing import Any

import gymnasium
import jax
import numpy as np
import pettingzoo
from gymnasium.utils import seeding

from jaxrl.adapters import spaces, stepping
from jaxrl.adapters.stepping import Sight
from jaxrl.core import Env
from jaxrl.core.errors import InputError
from jaxrl.core.players import Seating

ByAgent = dict[str, Any]


class _Players:
    render_mode = None

    def __init__(self, env: Env) -> None:
        self.jax_env = stepping.placed(env)
        self.jax_state: Any = None
        self.metadata = {"name": type(env).__name__, "render_modes": []}
        self.possible_agents = [f"player_{number}" for number in range(env.num_players)]
        self.agents: list[str] = []
        self._seating = Seating.of(env)
        self._actions = self._seating.seat_space(env.action_space)
        seen = jax.tree.map(self._seating.seat_space, env.observation_space)
        # A space holds a generator, so each agent has its own.
        self.observation_spaces = {a: spaces.convert_space(seen) for a in self.possible_agents}
        self.action_spaces = {a: spaces.convert_space(self._actions) for a in self.possible_agents}
        self._generator = seeding.np_random()[0]

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def _start(self, seed: int | None) -> Sight:
        if seed is not None:
            self._generator = seeding.np_random(seed)[0]
        self.agents = list(self.possible_agents)
        self.jax_state, sight = stepping.reset(self.jax_env, stepping.draw_seeds(self._generator))
        return stepping.on_host(sight)

    def _move(self, action: np.ndarray) -> tuple[Sight, ByAgent, ByAgent, ByAgent]:
        """What follows, with each agent's reward, termination and truncation."""
        self.jax_state, sight = stepping.step(self.jax_env, self.jax_state, action)
        sight = stepping.on_host(sight)
        rewards = sight.reward if len(self.possible_agents) > 1 else sight.reward[None]
        return (
            sight,
            dict(zip(self.possible_agents, map(spaces.convert_reward, rewards), strict=True)),
            dict.fromkeys(self.possible_agents, bool(sight.terminated)),
            dict.fromkeys(self.possible_agents, bool(sight.truncated)),
        )

    def _check_running(self) -> None:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset first")


class PettingZooParallelEnv(_Players, pettingzoo.ParallelEnv):
    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        return self._report(self._start(seed))

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._check_running()
        if odd := sorted(map(str, actions.keys() ^ set(self.agents))):
            raise InputError(f"step takes one action for each of env.agents; see {odd[0]}")
        seats = np.stack([stepping.as_action(actions[a], self._actions) for a in self.agents])
        sight, *outcome = self._move(self._seating.lower(seats))
        if sight.terminated or sight.truncated:
            self.agents = []
        observations, infos = self._report(sight)
        rewards, terminations, truncations = outcome
        return observations, rewards, terminations, truncations, infos

    def _report(self, sight: Sight) -> tuple[ByAgent, ByAgent]:
        observation, masks = self._seating.lift((sight.observation, sight.mask))
        observations: ByAgent = {}
        infos: ByAgent = {agent: {} for agent in self.possible_agents}
        for seat, agent in enumerate(self.possible_agents):
            # A leaf that all players share has one row.
            own = jax.tree.map(lambda x, seat=seat: np.array(x[seat % len(x)]), observation)
            observations[agent] = spaces.convert_value(own, self.observation_spaces[agent])
            if masks is not None:
                infos[agent]["action_mask"] = spaces.convert_mask(masks[seat], self._actions)
        return observations, infos


class PettingZooTurnBasedEnv(_Players, pettingzoo.AECEnv):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._seen = self.observation_spaces[self.possible_agents[0]]
        self._sight = jax.eval_shape(stepping.reset, env, np.zeros(2, np.uint32))[1]
        if self._sight.mask is not None:
            for agent, seen in self.observation_spaces.items():
                parts = {"observation": seen, "action_mask": spaces.mask_space(self._actions)}
                self.observation_spaces[agent] = gymnasium.spaces.Dict(parts)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._sight = self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: ByAgent = {agent: {} for agent in self.agents}
        self._pass_turn()

    def step(self, action: Any) -> None:
        self._check_running()
        if self._is_over():
            self._was_dead_step(action)
            return
        moved = self._move(stepping.as_action(action, self._actions))
        self._sight, self.rewards, self.terminations, self.truncations = moved
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()
        self._pass_turn()

    def observe(self, agent: str) -> Any:
        if self.jax_state is None:
            self._check_running()
        player = self.possible_agents.index(agent)
        seen = jax.tree.map(np.array, self.jax_env.observe(self.jax_state, player))
        observation = spaces.convert_value(seen, self._seen)
        if self._sight.mask is None:
            return observation
        to_move = agent == self.agent_selection and not self._is_over()
        mask = spaces.convert_mask(self._sight.mask & to_move, self._actions)
        return {"observation": observation, "action_mask": mask}

    def _is_over(self) -> bool:
        return bool(self._sight.terminated or self._sight.truncated)

    def _pass_turn(self) -> None:
        # Once the game is over, the agents leave in their order.
        player = 0 if self._is_over() else int(self.jax_state.current_player)
        self.agent_selection = self.possible_agents[player]
