"""Deep Sea Treasure (Vamplew et al., 2011), with the convex values of Yang et al. (2019)."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.core import Discrete, Env, State
from jaxrl.core.checks import check_count

_SIZE = 11
# By column. The last one is open water to the bottom.
_TREASURE_ROWS = (1, 2, 3, 4, 4, 4, 7, 7, 9, 10, _SIZE)
_TREASURES = (0.7, 8.2, 11.5, 14.0, 15.1, 16.1, 19.6, 20.3, 22.4, 23.7, 0.0)
_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class DeepSeaTreasureState(State):
    """`cell` is the row, counted down from the surface, and the column."""

    cell: Int[Array, "2"]


class DeepSeaTreasure(Env[DeepSeaTreasureState]):
    """Steer a submarine to one of ten treasures (Vamplew et al., 2011).

    The richer ones lie further away, and have the values of Yang et al. (2019).

        reward = [the treasure in the cell entered, -1]

    - Observation: `state.cell`, `[2]`.
    - Action: 0 up, 1 down, 2 left, 3 right; others count as the nearest of these. A move into rock
      or off the grid goes nowhere.
    - Ending: terminated at a treasure; truncated at `max_steps`.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("deep-sea-treasure")
        >>> state = env.step(env.reset(jax.random.key(0)), 1)
        >>> print(state.reward, state.terminated)
        [ 0.7 -1. ] True
    """

    max_steps: int = struct.field(pytree_node=False, default=100)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(_SIZE, (2,))

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(_MOVES))

    @property
    def num_objectives(self) -> int:
        return 2

    @property
    def objective_names(self) -> tuple[str, ...]:
        return "treasure", "-steps"

    def known_front(self) -> np.ndarray:
        return self.exact_front()

    @property
    def reference_point(self) -> np.ndarray:
        return np.array([0.0, -25.0])

    def exact_front(self) -> Float[np.ndarray, "treasures 2"]:
        """Each treasure within reach, with the time of the shortest way to it."""
        steps = np.add(_TREASURE_ROWS, np.arange(_SIZE))
        return np.stack([_TREASURES, -steps], axis=1)[:-1][steps[:-1] <= self.max_steps]

    def _reset(self, key: PRNGKeyArray) -> DeepSeaTreasureState:
        return DeepSeaTreasureState(jnp.zeros(2, int))

    def _step(self, state: DeepSeaTreasureState, action: Array) -> DeepSeaTreasureState:
        floor = jnp.array(_TREASURE_ROWS)
        move = jnp.array(_MOVES)[jnp.clip(action, 0, len(_MOVES) - 1)]
        target = jnp.clip(state.cell + move, 0, _SIZE - 1)
        cell = jnp.where(target[0] > floor[target[1]], state.cell, target)
        found = cell[0] == floor[cell[1]]
        reward = jnp.array([jnp.where(found, jnp.array(_TREASURES)[cell[1]], 0), -1], float)
        return state.replace(cell=cell, reward=reward, terminated=found)

    def _observe(self, state: DeepSeaTreasureState) -> Array:
        return state.cell

    def _validate(self) -> None:
        check_count("max_steps", self.max_steps)
