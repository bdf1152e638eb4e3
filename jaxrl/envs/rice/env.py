"""RICE-N as an env."""

from typing import Literal

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, PyTree

from jaxrl.core import Box, Env, MultiDiscrete
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.pytree import jit, select
from jaxrl.envs.rice import actions, economy, negotiation, observation
from jaxrl.envs.rice.calibration import Calibration, check_calibration
from jaxrl.envs.rice.calibration_files import load_calibration
from jaxrl.envs.rice.state import RiceState, initial_state

MAX_LEVELS = 1000


class Rice(Env[RiceState]):
    """Regions save, abate and trade, period by period, and share one climate. Nothing is random.

    Observation: `[regions, features]` as in the original; or, with `observation="split"`, the same
        numbers as `{"shared": [1, shared], "own": [regions, own]}`, which is far smaller.
    Action: `[regions, entries]`, as `action` builds it. Level `a` is the rate `a / levels`.
        Levels are clipped to `0..levels` and may be fractional, for `jax.grad`. The mask is
        advice: `step` carries out a masked action as given.
    Reward: `[regions]`, the period's utility; 0 in the two stages of negotiation.
    Ending: terminated after the last period.

    Attributes:
        calibration: The world; by default, the standard 27 regions over 20 five-year periods.
        levels: Choices for each rate.
        negotiation: Whether a propose step and an evaluate step come before each period.
        observation: The layout that `observe` returns.
        interest_rate: Paid on the trade balance, per period.
        debt_multiplier: A region that owes its initial capital over this imports nothing. 0 turns
            the rule off, which makes gradients through trade far smoother.
        home_preference: The weight of home goods in consumption; other regions share the rest.
    """

    calibration: Calibration = struct.field(default_factory=load_calibration)
    levels: int = struct.field(pytree_node=False, default=10)
    negotiation: bool = struct.field(pytree_node=False, default=False)
    observation: Literal["original", "split"] = struct.field(pytree_node=False, default="original")
    interest_rate: float = 0.1
    debt_multiplier: float = 10.0
    home_preference: float = 0.5

    @property
    def num_players(self) -> int:
        return self.calibration.num_regions

    @property
    def steps_per_period(self) -> int:
        return negotiation.NUM_STAGES if self.negotiation else 1

    @property
    def max_steps(self) -> int:
        return self.calibration.num_periods * self.steps_per_period

    @property
    def restricts_actions(self) -> bool:
        return self.negotiation

    @property
    def observation_space(self) -> Box | dict[str, Box]:
        regions = self.num_players
        shared, own = observation.feature_counts(regions, self.negotiation)
        if self.observation == "split":
            return {"shared": Box(shape=(1, shared)), "own": Box(shape=(regions, own))}
        return Box(shape=(regions, shared + own))

    @property
    def action_space(self) -> MultiDiscrete:
        sizes = actions.entry_sizes(self.num_players, self.levels, self.negotiation)
        return MultiDiscrete(sizes, shape=(self.num_players, len(sizes)))

    def action(
        self,
        *,
        savings: ArrayLike = 0,
        mitigation: ArrayLike = 0,
        export_limit: ArrayLike = 0,
        tariffs: ArrayLike = 0,
        import_bids: ArrayLike = 0,
        promises: ArrayLike = 0,
        requests: ArrayLike = 0,
        decisions: ArrayLike = 0,
    ) -> Array:
        """An action `[regions, entries]` from levels (not rates), given by name.

        The first three broadcast to `[regions]`, and the rest to `[regions, regions]`, the row
        being the region that acts. The last three count only with negotiation.
        """
        offers = (promises, requests, decisions) if self.negotiation else None
        singles = [savings, mitigation, export_limit]
        return actions.encode(self.num_players, singles, [tariffs, import_bids], offers)

    @jit
    def action_mask(self, state: RiceState) -> Bool[Array, "regions choices"]:
        """The choices of all entries, end to end. False marks mitigation below the agreed floor."""
        num_choices = self.action_space.mask_shape[-1]
        return negotiation.action_mask(state.min_mitigation, self.levels, num_choices)

    def _reset(self, key: PRNGKeyArray) -> RiceState:
        return initial_state(self.calibration, self.negotiation)

    def _step(self, state: RiceState, action: Array) -> RiceState:
        after_period = economy.run_period(self, state, actions.decode_rates(action, self.levels))
        after_period = after_period.replace(reward=after_period.reward.reshape(state.reward.shape))
        if not self.negotiation:
            return after_period
        after_talks = negotiation.negotiate(state, actions.decode_offers(action, self.levels))
        return select(negotiation.stage(state) == negotiation.ECONOMY, after_period, after_talks)

    def _observe(self, state: RiceState) -> PyTree[Array]:
        state = state.replace(reward=jnp.atleast_1d(state.reward))
        layout = observation.split if self.observation == "split" else observation.original
        return layout(state)

    def _validate(self) -> None:
        if not isinstance(self.calibration, Calibration):
            raise ValueError("calibration must be a Calibration, from rice.load_calibration(path)")
        check_calibration(self.calibration)
        check_count("levels", self.levels, low=2, high=MAX_LEVELS)
        check_choice("negotiation", self.negotiation, (False, True))
        check_choice("observation", self.observation, ("original", "split"))
        check_number("interest_rate", self.interest_rate, low=-1)
        check_number("debt_multiplier", self.debt_multiplier)
        check_number("home_preference", self.home_preference, high=1)
