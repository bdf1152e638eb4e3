"""Gymnasium's v5 tasks, and MO-Gymnasium's versions of them, with those packages' options."""

import dataclasses
import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.core import Box
from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.locomotion.env import Locomotion, LocomotionState
from jaxrl.envs.locomotion.models import load_model
from jaxrl.physics.fields import Fields

Range = tuple[float, float]


class _Task(Locomotion):
    """Pays `forward_reward_weight * speed - ctrl_cost_weight * sum(action**2)`, speed in m/s.

    As in Gymnasium, the cost is that of the action as given, though the motors clip it.
    """

    max_steps: int = struct.field(pytree_node=False, default=1000)
    forward_reward_weight: float = 1.0
    ctrl_cost_weight: float = 1e-3
    reset_noise_scale: float = 0.1
    exclude_current_positions_from_observation: bool = struct.field(False, default=True)

    _objective_names: ClassVar[tuple[str, ...]] = ("reward",)
    _floor_axes: ClassVar[int] = 1  # how many of `qpos` give the place on the floor
    _velocity_limit: ClassVar[float] = math.inf  # in observations
    _normal_velocities: ClassVar[bool] = False  # at a reset

    @property
    def model(self) -> Any:
        return load_model(self._robot, edited=False)

    @property
    def observation_space(self) -> Box:
        return Box(shape=self.model.nq - self._hidden + self.model.nv)

    @property
    def reference_point(self) -> np.ndarray | None:
        if self.num_objectives == 1:
            return None
        full_power = -self.model.nu * self.max_steps
        return np.where(np.array(self.objective_names) == "energy saved", full_power, -100.0)

    @property
    def _hidden(self) -> int:
        """How many leading entries of `qpos` the observation leaves out."""
        return self._floor_axes * self.exclude_current_positions_from_observation

    def _reset(self, key: PRNGKeyArray) -> LocomotionState:
        return self._near_rest(key, self.reset_noise_scale, self._normal_velocities)

    def _observe(self, state: LocomotionState) -> Array:
        velocities = jnp.clip(state.data["qvel"], -self._velocity_limit, self._velocity_limit)
        return jnp.concatenate([state.data["qpos"][self._hidden :], velocities])

    def _reward(self, data: Fields, velocity: Array, action: Array) -> Array:
        objectives = self._objectives(data["qpos"], jnp.atleast_1d(velocity), (action**2).sum())
        return jnp.stack(objectives).squeeze() + self._bonus(data)

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [self.forward_reward_weight * velocity[0] - self.ctrl_cost_weight * effort]

    def _bonus(self, data: Fields) -> ArrayLike:
        """What is added to every objective."""
        return 0.0

    def _validate(self) -> None:
        super()._validate()
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is bool:
                check_choice(name, value, (True, False))
            elif field.type is float:
                check_number(name, value, low=0 if name == "reset_noise_scale" else -math.inf)
            elif field.type is Range and not is_traced(value):
                check_number(f"each end of {name}", value, low=-math.inf)
                if np.shape(value) != (2,) or value[0] > value[1]:
                    raise InputError(f"{name} must be a pair (low, high), not {value!r}")


class _Falling(_Task):
    """Also pays `healthy_reward` for each step that ends healthy, and ends on one that does not."""

    healthy_reward: float = 1.0
    terminate_when_unhealthy: bool = struct.field(False, default=True)

    def _healthy(self, data: Fields) -> Array:
        raise NotImplementedError

    def _bonus(self, data: Fields) -> ArrayLike:
        return self._healthy(data) * self.healthy_reward

    def _upright(self, data: Fields) -> ArrayLike:
        return self._healthy(data) if self.terminate_when_unhealthy else True


class HalfCheetah(_Task):
    """Gymnasium's `HalfCheetah-v5` (Towers et al., 2024).

        reward = forward_reward_weight v - ctrl_cost_weight e

    It never falls. As in Gymnasium, e counts an action as it is given, even where the motors clip
    it. The other v5 tasks have these options too.

    Attributes:
        reset_noise_scale: The size of the noise on the first pose and velocities.
        exclude_current_positions_from_observation: Leave out the place on the floor.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("halfcheetah-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 1)
    """

    ctrl_cost_weight: float = 0.1

    _robot, _substeps, _normal_velocities = "half_cheetah", 5, True


class Swimmer(_Task):
    """Gymnasium's `Swimmer-v5` (Towers et al., 2024).

        reward = forward_reward_weight v - ctrl_cost_weight e

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("swimmer-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((8,), (2,), 1)
    """

    ctrl_cost_weight: float = 1e-4

    _robot, _substeps, _floor_axes = "swimmer", 4, 2


class Walker2d(_Falling):
    """Gymnasium's `Walker2d-v5` (Towers et al., 2024).

        reward = forward_reward_weight v - ctrl_cost_weight e + healthy_reward if healthy

    Attributes:
        healthy_z_range: The torso's heights at which it is healthy, in m.
        healthy_angle_range: The same for its pitch, in rad.
        terminate_when_unhealthy: End the episode outside those.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("walker2d-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 1)
    """

    reset_noise_scale: float = 5e-3
    healthy_z_range: Range = (0.8, 2.0)
    healthy_angle_range: Range = (-1.0, 1.0)

    _robot, _substeps, _velocity_limit = "walker2d_v5", 4, 10.0

    def _healthy(self, data: Fields) -> Array:
        height, pitch = data["qpos"][1:3]
        return _inside(height, self.healthy_z_range) & _inside(pitch, self.healthy_angle_range)


class Hopper(Walker2d):
    """Gymnasium's `Hopper-v5` (Towers et al., 2024).

        reward = forward_reward_weight v - ctrl_cost_weight e + healthy_reward if healthy

    Attributes:
        healthy_state_range: It is healthy as the walker is, and with all angles and velocities in
            this range.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("hopper-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((11,), (3,), 1)
    """

    healthy_z_range: Range = (0.7, math.inf)
    healthy_angle_range: Range = (-0.2, 0.2)
    healthy_state_range: Range = (-100.0, 100.0)

    _robot = "hopper"

    def _healthy(self, data: Fields) -> Array:
        rest = jnp.concatenate([data["qpos"][2:], data["qvel"]])
        return super()._healthy(data) & _inside(rest, self.healthy_state_range)


class Ant(_Falling):
    """Gymnasium's `Ant-v5` (Towers et al., 2024).

        reward = forward_reward_weight v - ctrl_cost_weight e - contact_cost_weight c
                 + healthy_reward if healthy

    Here c is the sum of the squared torques and forces of contact on each body.

    Attributes:
        healthy_z_range: The torso's heights at which it is healthy, in m.
        contact_force_range: Those torques and forces are clipped to this.
        include_cfrc_ext_in_observation: Observe them, as the last 78 numbers.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("ant-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((105,), (8,), 1)
    """

    ctrl_cost_weight: float = 0.5
    contact_cost_weight: float = 5e-4
    healthy_z_range: Range = (0.2, 1.0)
    contact_force_range: Range = (-1.0, 1.0)
    include_cfrc_ext_in_observation: bool = struct.field(False, default=True)

    _robot, _substeps, _floor_axes, _normal_velocities = "ant", 5, 2, True
    _derived = ("xpos", "cfrc_ext")

    @property
    def observation_space(self) -> Box:
        forces = 6 * (self.model.nbody - 1) * self.include_cfrc_ext_in_observation
        return Box(shape=super().observation_space.shape[0] + forces)

    def _observe(self, state: LocomotionState) -> Array:
        if not self.include_cfrc_ext_in_observation:
            return super()._observe(state)
        return jnp.append(super()._observe(state), self._contact_forces(state.data)[1:])

    def _position(self, data: Fields) -> Array:
        return data["xpos"][self.model.body("torso").id, :2]

    def _contact_forces(self, data: Fields) -> Array:
        return jnp.clip(data["cfrc_ext"], *self.contact_force_range)

    def _bonus(self, data: Fields) -> ArrayLike:
        cost = self.contact_cost_weight * (self._contact_forces(data) ** 2).sum()
        return super()._bonus(data) - cost

    def _healthy(self, data: Fields) -> Array:
        (low, high), height = self.healthy_z_range, data["qpos"][2]
        finite = jnp.isfinite(data["qpos"]).all() & jnp.isfinite(data["qvel"]).all()
        return finite & (low <= height) & (height <= high)


class _SpeedAndEnergy(_Task):
    _objective_names = ("speed", "energy saved")

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [velocity[0], -effort]


class _TwoGains(_Task):
    """Two objectives from `_gains`. Energy is a third if `cost_objective`, or a cost in both."""

    cost_objective: bool = struct.field(False, default=True)

    @property
    def objective_names(self) -> tuple[str, ...]:
        return self._objective_names + ("energy saved",) * self.cost_objective

    def _gains(self, qpos: Array, velocity: Array) -> list[Array]:
        raise NotImplementedError

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        if self.cost_objective:
            return [*self._gains(qpos, velocity), -effort]
        return [gain - self.ctrl_cost_weight * effort for gain in self._gains(qpos, velocity)]


# The robot comes first among the bases, or its defaults would give way to those of `_Task`.
class MOHalfCheetah(HalfCheetah, _SpeedAndEnergy):
    """MO-Gymnasium's `mo-halfcheetah-v5` (Felten et al., 2023).

        reward = [v, -e]

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-halfcheetah-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 2)
    """


class MOSwimmer(Swimmer, _SpeedAndEnergy):
    """MO-Gymnasium's `mo-swimmer-v5` (Felten et al., 2023).

        reward = [v, -e]

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-swimmer-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((8,), (2,), 2)
    """


class MOWalker2d(Walker2d, _SpeedAndEnergy):
    """MO-Gymnasium's `mo-walker2d-v5` (Felten et al., 2023).

        reward = [v, -e] + healthy_reward if healthy

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-walker2d-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 2)
    """


class MOHopper(Hopper, _TwoGains):
    """MO-Gymnasium's `mo-hopper-v5` (Felten et al., 2023).

        reward = [v, 10 h, -e] + healthy_reward if healthy

    Here h is the height in m above that at rest.

    Attributes:
        cost_objective: With False there are two objectives, each less `ctrl_cost_weight` e.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-hopper-v5", cost_objective=False)
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((11,), (3,), 2)
    """

    _objective_names = ("speed", "height")

    def _gains(self, qpos: Array, velocity: Array) -> list[Array]:
        return [velocity[0], 10 * (qpos[1] - float(self.model.qpos0[1]))]


class MOAnt(Ant, _TwoGains):
    """MO-Gymnasium's `mo-ant-v5` (Felten et al., 2023).

        reward = [v along x, v along y, -e] - contact_cost_weight c + healthy_reward if healthy

    Attributes:
        cost_objective: With False there are two objectives, each less `ctrl_cost_weight` e.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-ant-v5")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((105,), (8,), 3)
    """

    _objective_names = ("speed along x", "speed along y")

    def _gains(self, qpos: Array, velocity: Array) -> list[Array]:
        return list(velocity)


def _inside(values: Array, bounds: Range) -> Array:
    return ((bounds[0] < values) & (values < bounds[1])).all()
