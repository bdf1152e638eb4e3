"""The multi-objective linear-quadratic regulator (Parisi et al., 2014), without noise."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxrl.core import Box, Env, State
from jaxrl.core.checks import check_count
from jaxrl.core.simplex import even_weights

_START = 10.0
_COUPLING = 0.1  # the share of each cost that goes to the other objectives


class LQGState(State):
    position: Float[Array, " objectives"]


class LQG(Env[LQGState]):
    """Steer a point from (10, 10, ...) to zero, with one axis per objective (Parisi et al., 2014).

    Objective i pays mostly for the distance on its own axis, and for the moves on the others. With
    the position s, the move a, and sums over the other axes:

        reward[i] = -0.9 (s[i]² + Σ a[j]²) - 0.1 (a[i]² + Σ s[j]²)
        s ← s + a

    - Observation: `state.position`, `[objectives]`.
    - Action: the move, `[objectives]`, clipped to ±10.
    - Ending: truncated at `max_steps`.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("lqg2")
        >>> state = env.step(env.reset(jax.random.key(0)), [-10.0, 0.0])
        >>> print(state.position, state.reward.round())
        [ 0. 10.] [-110. -190.]
    """

    num_objectives: int = struct.field(pytree_node=False, default=2)
    max_steps: int = struct.field(pytree_node=False, default=30)

    @property
    def observation_space(self) -> Box:
        return Box(shape=(self.num_objectives,))

    @property
    def action_space(self) -> Box:
        return Box(-_START, _START, (self.num_objectives,))

    @property
    def reference_point(self) -> np.ndarray:
        return np.full(self.num_objectives, -130.0 - 90 * self.num_objectives)

    def optimal_gains(self, weights: ArrayLike) -> Float[np.ndarray, "... objectives"]:
        """For `weights` that sum to 1, the best action is `-gains * position`."""
        distance_cost = _COUPLING + (1 - 2 * _COUPLING) * np.asarray(weights, float)
        move_cost = 1 - distance_cost
        riccati = (distance_cost + np.sqrt(distance_cost * (distance_cost + 4 * move_cost))) / 2
        return riccati / (riccati + move_cost)

    def optimal_returns(self, weights: ArrayLike) -> Float[np.ndarray, "... objectives"]:
        """The returns of those gains. Over all weights, they make up the exact front."""
        gains = self.optimal_gains(weights)
        shrink = (1 - gains) ** 2
        distances = _START**2 * (1 - shrink**self.max_steps) / (1 - shrink)
        return np.asarray(_rewards(distances, gains**2 * distances))

    def known_front(self) -> np.ndarray:
        """For up to three objectives, these points lack under 0.1% of the whole hypervolume."""
        size = self.num_objectives
        return self.optimal_returns(even_weights(size, {2: 10_000, 3: 300_000}.get(size, 200)))

    def _reset(self, key: PRNGKeyArray) -> LQGState:
        return LQGState(jnp.full(self.num_objectives, _START))

    def _step(self, state: LQGState, action: Array) -> LQGState:
        move = self.action_space.clip(action)
        reward = _rewards(state.position**2, move**2)
        return state.replace(position=state.position + move, reward=reward)

    def _observe(self, state: LQGState) -> Array:
        return state.position

    def _validate(self) -> None:
        check_count("num_objectives", self.num_objectives, low=2)
        check_count("max_steps", self.max_steps)


class LQG3(LQG):
    """`LQG` (Parisi et al., 2014) with three objectives.

    Examples:
        >>> import jaxrl
        >>> jaxrl.make("lqg3").optimal_returns([0.2, 0.3, 0.5]).shape
        (3,)
    """

    num_objectives: int = struct.field(pytree_node=False, default=3)


def _rewards(distances: Array | np.ndarray, moves: Array | np.ndarray) -> Array | np.ndarray:
    other_distances, other_moves = (x.sum(-1, keepdims=True) - x for x in (distances, moves))
    return -(1 - _COUPLING) * (distances + other_moves) - _COUPLING * (moves + other_distances)
