"""The cart-pole of Barto, Sutton and Anderson (1983), with the settings of CartPole-v1."""

import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.core import Box, Discrete, Env, State
from jaxrl.core.checks import check_count, check_number


class CartPoleState(State):
    """`physics` is position (m), velocity (m/s), pole angle (rad) and angular velocity (rad/s)."""

    physics: Float[Array, "4"]


class CartPole(Env[CartPoleState]):
    """Keep a pole upright by pushing its cart (Barto, Sutton and Anderson, 1983).

    With the push F, the pole's angle θ, mass m and half length l, and the total mass M, each step
    is one of Euler's on:

        θ'' = (g sin θ - cos θ (F + m l θ'² sin θ) / M) / (l (4/3 - m cos² θ / M))
        x'' = (F + m l (θ'² sin θ - θ'' cos θ)) / M

    - Observation: `state.physics`, `[4]`.
    - Action: 0 pushes left and 1 right. Any positive action counts as 1, and a negative one as 0.
    - Reward: 1 for every step, the last included.
    - Ending: terminated beyond `max_position` or `max_angle`; truncated at `max_steps`.

    Attributes:
        gravity: In m/s².
        cart_mass, pole_mass: In kg.
        pole_half_length, max_position: In m.
        force: The strength of a push, in N.
        time_step: In s.
        max_angle: In rad.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("cartpole")
        >>> start = env.reset(jax.random.key(0))
        >>> pushed = env.step(start, 1)
        >>> print(f"{(pushed.physics - start.physics)[1]:.1f} m/s faster, reward {pushed.reward}")
        0.2 m/s faster, reward 1.0
    """

    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    pole_half_length: float = 0.5
    force: float = 10.0
    time_step: float = 0.02
    max_position: float = 2.4
    max_angle: float = math.radians(12)
    max_steps: int = struct.field(pytree_node=False, default=500)

    _trains_briefly = True

    @property
    def observation_space(self) -> Box:
        return Box(shape=(4,))

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    def _reset(self, key: PRNGKeyArray) -> CartPoleState:
        return CartPoleState(jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05))

    def _step(self, state: CartPoleState, action: Array) -> CartPoleState:
        _, velocity, angle, spin = state.physics
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        mass = self.cart_mass + self.pole_mass
        lever = self.pole_mass * self.pole_half_length / mass
        push = jnp.where(action > 0, self.force, -self.force) / mass + lever * spin**2 * sin
        angular_acceleration = (self.gravity * sin - cos * push) / (
            self.pole_half_length * 4 / 3 - lever * cos**2
        )
        acceleration = push - lever * angular_acceleration * cos
        rates = jnp.stack([velocity, acceleration, spin, angular_acceleration])
        physics = state.physics + self.time_step * rates
        fell = (abs(physics[0]) > self.max_position) | (abs(physics[2]) > self.max_angle)
        return state.replace(physics=physics, reward=jnp.ones(()), terminated=fell)

    def _observe(self, state: CartPoleState) -> Array:
        return state.physics

    def _validate(self) -> None:
        check_count("max_steps", self.max_steps)
        for name, value in vars(self).items():
            if not name.startswith("_"):
                check_number(name, value)
