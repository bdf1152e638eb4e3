"""RICE-N with one planner, who weighs the climate against the economy."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.core import Box, Env
from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.rice import economy, observation, parts
from jaxrl.envs.rice.actions import DomesticRates, flag_nan
from jaxrl.envs.rice.calibration import Calibration
from jaxrl.envs.rice.env import Rice
from jaxrl.envs.rice.numerics import clip
from jaxrl.envs.rice.scores import Anchors, find_anchors
from jaxrl.envs.rice.state import RiceState


class RicePlanner(Env[RiceState]):
    """One planner sets savings and mitigation in RICE-N (Zhang et al., 2022), for two objectives.

    They are the competition's indices. Two episodes anchor them: a green one with no savings and
    full mitigation, and a greedy one with full savings and none.

        climate = (greedy warming - warming) / (greedy warming - green warming)
        economy = (output - green output) / (greedy output - green output)

    - Observation: `[5]`, from about -1 to 1: time, the air and ocean temperatures, the air's carbon
      and the world's capital per head. With `per_region`, each region's capital follows.
    - Action: `[2]`, the savings and mitigation rates of all regions; with `per_region`,
      `[regions, 2]`. Rates are clipped to `0..max_rate`.
    - Reward: `[2]`. Undiscounted, they sum to the climate index and the economic index.
    - Ending: terminated after the last period.

    Trade affects neither index, so there is none, and the state's `tariffs` and `imports` are None.
    `jaxrl.make("rice-planner")` also takes `calibration`, `damages`, `abatement`, `temperature` and
    `carbon`, as `Rice` does.

    Attributes:
        world: The model.
        anchors: The scale of the indices. `make` finds it, and it stays if `world` is replaced.

    Examples:
        >>> import jax, jaxrl
        >>> env, rates = jaxrl.make("rice-planner"), jax.numpy.array([0.3, 0.2])
        >>> indices = jaxrl.evaluate(env, lambda *_: rates, jax.random.key(0), num_episodes=1)
        >>> print("climate {:.2f}, economy {:.2f}".format(*indices[0]))
        climate 0.33, economy 0.60
    """

    world: Rice
    anchors: Anchors
    per_region: bool = struct.field(pytree_node=False, default=False)
    max_rate: float = struct.field(pytree_node=False, default=0.9)

    @property
    def num_objectives(self) -> int:
        return 2

    @property
    def objective_names(self) -> tuple[str, ...]:
        return "climate index", "economic index"

    @property
    def reference_point(self) -> Float[np.ndarray, "2"]:
        return np.zeros(2)

    @property
    def max_steps(self) -> int:
        return self.world.calibration.num_periods

    @property
    def restricts_actions(self) -> bool:
        return False

    @property
    def observation_space(self) -> Box:
        return Box(shape=(5 + self.per_region * self.world.num_players,))

    @property
    def action_space(self) -> Box:
        return Box(0, self.max_rate, (self.world.num_players, 2) if self.per_region else (2,))

    def _reset(self, key: PRNGKeyArray) -> RiceState:
        return self.world._reset(key).replace(tariffs=None, imports=None)

    def _step(self, state: RiceState, action: Array) -> RiceState:
        regions = self.world.num_players
        rates = jnp.broadcast_to(clip(action.astype(float), 0, self.max_rate), (regions, 2))
        before = state.replace(reward=state.utility)
        after = economy.run_period(self.world, before, DomesticRates(*rates.T))
        # A period's reward is its share of the index that a whole episode at this pace would score.
        # The indices are affine, so those shares add up to the true ones.
        pace = jnp.stack([after.temperature[0] - state.temperature[0], after.gross_output.sum()])
        indices = self.anchors.indices(*(pace * self.max_steps))
        return after.replace(reward=flag_nan(jnp.stack(indices) / self.max_steps, action.ravel()))

    def _observe(self, state: RiceState) -> Array:
        features = jnp.stack(observation.world_features(self.world, state))
        if not self.per_region:
            return features
        return jnp.concatenate([features, observation.capital_feature(state.capital, state.labor)])

    def _validate(self) -> None:
        check_choice("per_region", self.per_region, (False, True))
        check_number("max_rate", self.max_rate, low=0.01, high=1)
        anchors = self.anchors
        if not is_traced(anchors) and anchors.coolest == anchors.hottest:
            raise InputError(
                "there is no climate index: no policy changes the temperature in this calibration"
            )


def make_planner(
    *,
    per_region: bool = False,
    max_rate: float = 0.9,
    calibration: Calibration | None = None,
    damages: parts.DamageModel | None = None,
    abatement: parts.AbatementModel | None = None,
    temperature: parts.TemperatureModel | None = None,
    carbon: parts.CarbonModel | None = None,
) -> RicePlanner:
    """The last five options are those of `Rice`, whose defaults None stands for."""
    options: dict[str, Any] = {
        "calibration": calibration,
        "damages": damages,
        "abatement": abatement,
        "temperature": temperature,
        "carbon": carbon,
    }
    world = Rice(**{name: value for name, value in options.items() if value is not None})
    world._validate()
    return RicePlanner(world, find_anchors(world), per_region, max_rate)
