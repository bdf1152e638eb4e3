"""The seven tasks of Xu et al. (2020): what each observes, pays and ends on."""

import math
from typing import ClassVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from jaxrl.envs.locomotion.env import Locomotion, LocomotionState
from jaxrl.physics.fields import Fields


class HalfCheetah(Locomotion):
    """Speed against energy (Xu et al., 2020).

        reward = [min(v, 4) + 1, 5 - e]

    It falls at a pitch of 50°.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-halfcheetah")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 2)
    """

    _robot, _substeps, _observation_size = "half_cheetah", 5, 17

    def _observe(self, state: LocomotionState) -> Array:
        return jnp.concatenate([state.data["qpos"][1:], state.data["qvel"]])

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [jnp.minimum(velocity, 4) + 1, 5 - effort]

    def _upright(self, data: Fields) -> Array:
        return abs(data["qpos"][2]) < math.radians(50)


class Hopper(Locomotion):
    """Speed against the height h above 1.25 m (Xu et al., 2020).

        reward = [1.5 v + 1, 12 h + 1] - 0.0002 e

    It falls at 0.4 m, or at any angle of 90°.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-hopper")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((11,), (3,), 2)
    """

    _robot, _substeps, _observation_size = "hopper", 5, 11
    _objective_names: ClassVar[tuple[str, ...]] = ("speed", "height")

    def _observe(self, state: LocomotionState) -> Array:
        return _pose_and_limited_velocities(state.data)

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [reward - 2e-4 * effort for reward in _speed_and_height(qpos, velocity)]

    def _upright(self, data: Fields) -> Array:
        return (data["qpos"][1] > 0.4) & (abs(data["qpos"][2:]) < math.pi / 2).all()


class Hopper3(Hopper):
    """The hopper with three objectives: speed, height and energy (Xu et al., 2020).

        reward = [1.5 v + 1, 12 h + 1, 5 - e]

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-hopper3")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((11,), (3,), 3)
    """

    _objective_names = ("speed", "height", "energy saved")

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [*_speed_and_height(qpos, velocity), 5 - effort]


class Swimmer(Locomotion):
    """Speed against energy (Xu et al., 2020).

        reward = [v, 0.3 - 0.15 e]

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-swimmer")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((8,), (2,), 2)
    """

    _robot, _substeps, _observation_size = "swimmer", 4, 8

    def _observe(self, state: LocomotionState) -> Array:
        return jnp.concatenate([state.data["qpos"][2:], state.data["qvel"]])

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [velocity, 0.3 - 0.15 * effort]


class Ant(Locomotion):
    """Speed along x against speed along y (Xu et al., 2020).

        reward = [v along x, v along y] + 1 - e / 2

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-ant")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((27,), (8,), 2)
    """

    _robot, _substeps, _observation_size = "ant", 5, 27
    _derived = ("xpos",)
    _objective_names = ("speed along x", "speed along y")

    def _observe(self, state: LocomotionState) -> Array:
        return jnp.concatenate([state.data["qpos"][2:], state.data["qvel"]])

    def _position(self, data: Fields) -> Array:
        return data["xpos"][self.model.body("torso").id, :2]

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return list(velocity + 1 - effort / 2)

    def _upright(self, data: Fields) -> Array:
        return jnp.isfinite(data["qpos"]).all() & jnp.isfinite(data["qvel"]).all()


class Walker2d(Locomotion):
    """Speed against energy (Xu et al., 2020).

        reward = [v + 1, 5 - e]

    It falls outside 0.8 to 2 m, or at a pitch of 1 rad.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-walker2d")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((17,), (6,), 2)
    """

    _robot, _substeps, _observation_size = "walker2d", 4, 17

    def _observe(self, state: LocomotionState) -> Array:
        return _pose_and_limited_velocities(state.data)

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [velocity + 1, 5 - effort]

    def _upright(self, data: Fields) -> Array:
        _, height, pitch = data["qpos"][:3]
        return (height > 0.8) & (height < 2) & (abs(pitch) < 1)


class Humanoid(Locomotion):
    """Speed against energy (Xu et al., 2020).

        reward = [1.25 v + 3, 6 - 4 e]

    It falls outside 1 to 2 m.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.make("mo-humanoid")
        >>> env.observation_space.shape, env.action_space.shape, env.num_objectives
        ((376,), (17,), 2)
    """

    max_steps: int = struct.field(pytree_node=False, default=1000)

    _robot, _substeps, _observation_size = "humanoid", 5, 376
    _derived = ("xipos", "cinert", "cvel", "qfrc_actuator")

    def _reset(self, key: PRNGKeyArray) -> LocomotionState:
        return self._near_rest(key, 0.01)

    def _observe(self, state: LocomotionState) -> Array:
        rest = (state.data[name].ravel() for name in ("qvel", "cinert", "cvel", "qfrc_actuator"))
        # The original has room for contact forces, but never computes them.
        return jnp.concatenate([state.data["qpos"][2:], *rest, jnp.zeros(6 * self.model.nbody)])

    def _position(self, data: Fields) -> Array:
        return jnp.average(data["xipos"][:, 0], weights=jnp.array(self.model.body_mass, float))

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        return [1.25 * velocity + 3, 6 - 4 * effort]

    def _upright(self, data: Fields) -> Array:
        return (data["qpos"][2] >= 1) & (data["qpos"][2] <= 2)


def _pose_and_limited_velocities(data: Fields) -> Array:
    return jnp.concatenate([data["qpos"][1:], jnp.clip(data["qvel"], -10, 10)])


def _speed_and_height(qpos: Array, velocity: Array) -> list[Array]:
    return [1.5 * velocity + 1, 12 * (qpos[1] - 1.25) + 1]
