"""The mountain car of Moore (1990), as in MountainCar-v0 and mo-mountaincarcontinuous-v0."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.core import Box, Discrete, Env, State
from jaxrl.core.checks import check_count, check_number

_LEFT_WALL, _RIGHT_WALL = -1.2, 0.6
_MAX_SPEED = 0.07


class MountainCarState(State):
    """`velocity` is the change of `position` per step."""

    position: Float[Array, ""]
    velocity: Float[Array, ""]


class _Car(Env[MountainCarState]):
    power: float = 0.0015
    gravity: float = 0.0025

    @property
    def observation_space(self) -> Box:
        return Box((_LEFT_WALL, -_MAX_SPEED), (_RIGHT_WALL, _MAX_SPEED))

    def _reset(self, key: PRNGKeyArray) -> MountainCarState:
        return MountainCarState(jax.random.uniform(key, minval=-0.6, maxval=-0.4), jnp.zeros(()))

    def _drive(self, state: MountainCarState, throttle: Array, goal: float) -> MountainCarState:
        push = self.power * jnp.clip(throttle, -1, 1) - self.gravity * jnp.cos(3 * state.position)
        velocity = jnp.clip(state.velocity + push, -_MAX_SPEED, _MAX_SPEED)
        position = jnp.clip(state.position + velocity, _LEFT_WALL, _RIGHT_WALL)
        velocity = jnp.where(position <= _LEFT_WALL, jnp.maximum(velocity, 0), velocity)
        arrived = (position >= goal) & (velocity >= 0)
        return state.replace(position=position, velocity=velocity, terminated=arrived)

    def _observe(self, state: MountainCarState) -> Array:
        return jnp.stack([state.position, state.velocity])

    def _validate(self) -> None:
        check_count("max_steps", self.max_steps)
        check_number("power", self.power)
        check_number("gravity", self.gravity)


class DiscreteMountainCar(_Car):
    """Rock a weak car out of a valley, in as few steps as possible (Moore, 1990).

        velocity ← velocity + power throttle - gravity cos(3 position)
        position ← position + velocity

    - Observation: position and velocity, `[2]`.
    - Action: 0 pushes left, 1 coasts and 2 pushes right, which are throttles of -1, 0 and 1.
    - Reward: -1 for every step.
    - Ending: terminated at position 0.5; truncated at `max_steps`.

    Examples:
        >>> import jax, jaxrl
        >>> def swing(observation, mask, key):
        ...     return 2 * (observation[1] >= 0)
        >>> returns = jaxrl.evaluate(jaxrl.make("mountaincar"), swing, jax.random.key(0))
        >>> print(-130 < returns.mean() < -110)
        True
    """

    power: float = 0.001
    max_steps: int = struct.field(pytree_node=False, default=200)

    @property
    def action_space(self) -> Discrete:
        return Discrete(3)

    def _step(self, state: MountainCarState, action: Array) -> MountainCarState:
        return self._drive(state, action.astype(float) - 1, goal=0.5).replace(reward=-1.0)


class MountainCar(_Car):
    """Rock a weak car out of a valley, quickly and on little fuel (after Moore, 1990).

        velocity ← velocity + power throttle - gravity cos(3 position)
        position ← position + velocity

    - Observation: position and velocity, `[2]`.
    - Action: the throttle, `[1]`. Beyond ±1 it pushes no harder, but still burns fuel.
    - Reward: -1 for each step short of the goal, and minus the squared throttle.
    - Ending: terminated at position 0.45; truncated at `max_steps`.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("mo-mountaincar")
        >>> print(env.step(env.reset(jax.random.key(0)), [0.5]).reward)
        [-1.   -0.25]
    """

    max_steps: int = struct.field(pytree_node=False, default=999)

    @property
    def action_space(self) -> Box:
        return Box(-1.0, 1.0, (1,))

    @property
    def num_objectives(self) -> int:
        return 2

    @property
    def objective_names(self) -> tuple[str, ...]:
        return "-steps", "-fuel"

    @property
    def reference_point(self) -> np.ndarray:
        return np.array([-self.max_steps - 1.0, -150.0])

    def _step(self, state: MountainCarState, action: Array) -> MountainCarState:
        state = self._drive(state, action[0], goal=0.45)
        return state.replace(reward=jnp.array([state.terminated - 1.0, -(action[0] ** 2)], float))
