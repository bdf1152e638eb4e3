"""RICE-N as an env."""

from typing import Literal

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, PyTree

from jaxrl.core import Box, Env, MultiDiscrete
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import actions, economy, negotiation, observation, parts
from jaxrl.envs.rice.built_in import built_in_calibration
from jaxrl.envs.rice.calibration import Calibration, check_calibration
from jaxrl.envs.rice.carbon import DiceCarbon
from jaxrl.envs.rice.costs import DiceAbatement, DiceDamages
from jaxrl.envs.rice.growth import RiceGrowth
from jaxrl.envs.rice.negotiation import Protocol
from jaxrl.envs.rice.protocols import Bilateral
from jaxrl.envs.rice.state import RiceState, initial_state
from jaxrl.envs.rice.temperature import DiceTemperature
from jaxrl.envs.rice.transfers import TariffRevenue, has_transfers

MAX_LEVELS = 1000
_PARTS = {
    "damages": parts.DamageModel,
    "abatement": parts.AbatementModel,
    "temperature": parts.TemperatureModel,
    "carbon": parts.CarbonModel,
    "growth": parts.GrowthModel,
}
_OPTIONAL_PARTS = {
    "welfare": parts.WelfareModel,
    "transfers": parts.TransferModel,
    "tariff_revenue": TariffRevenue,
}


class Rice(Env[RiceState]):
    """RICE-N (Zhang et al., 2022): regions save, abate and trade, and share one climate.

    Nothing is random. In each period of five years, a region with capital K, labour L and
    productivity A chooses its savings rate s and its mitigation rate μ. With the default parts and
    calibration, the air temperature T, the carbon stocks M, and the region's carbon intensity:

        production = A K^0.3 L^0.7
        output = production (1 - full_cost μ^2.6) / (1 + 0.00236 T²)
        K ← 0.9⁵ K + 5 s output
        emissions = intensity (1 - μ) production + those from land use
        M ← carbon_transfer M + carbon_per_emission Σ emissions
        T ← heat_transfer T + warming_per_forcing (doubling_forcing log₂(M / M₀) + other gases)
        C = (√home_goods / 2 + mean √(imports (1 - tariffs)) / 2)²
        reward = L ((C / L + 1)^(1 - 1.45) - 1) / (1 - 1.45)

    - Observation: `[regions, features]` as in the original. `observation="split"` gives the same
      numbers as `{"shared": [1, shared], "own": [regions, own]}`, which is far smaller, and
      `"compact"` gives `[regions, 16]`, and more with negotiation.
    - Action: `[regions, entries]`, as `action` builds it. Level `a` is the rate `a / levels`.
      Levels are clipped to `0..levels` and may be fractional, for `jax.grad`. The mask is
      advice: `step` carries out a masked action as given.
    - Reward: `[regions]`, the period's utility; 0 in the stages of negotiation. A region whose
      action holds a NaN gets NaN.
    - Ending: terminated after the last period.

    Attributes:
        calibration: The world; by default, the standard 27 regions over 20 five-year periods.
        levels: Choices for each rate, from 2 to 1,000.
        negotiation: A `Protocol` whose talks come before each period. True is `Bilateral()`.
        observation: The layout that `observe` returns.
        interest_rate: Paid on the trade balance, per period.
        debt_multiplier: A region that owes its initial capital over this imports nothing. 0 turns
            the rule off, which makes gradients through trade far smoother.
        home_preference: The weight of home goods in consumption; other regions share the rest.
        continuous: Entries are rates from 0 to 1, not levels. There is then no mask: `step`
            itself holds rates within what was negotiated, and takes more than 0.5 for a yes.
        damages, abatement, temperature, carbon: The parts of the model; by default the original's.
        welfare: Turns utility into reward, as `TariffWelfare` does. None leaves it as it is.
        trade: False leaves only savings and mitigation in an action, before any moves.
        growth: The paths of labour, productivity and carbon intensity.
        transfers: Payments between regions, besides any that the protocol calls for.
        tariff_revenue: Who gets what tariffs take. With None, as in the original, nobody does.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("rice")
        >>> action = env.action(savings=3, mitigation=2)  # 30% and 20% in every region
        >>> state = env.step(env.reset(jax.random.key(0)), action)
        >>> print(state.reward.shape, f"{state.temperature[0]:.2f} °C")
        (27,) 0.99 °C
    """

    calibration: Calibration = struct.field(default_factory=built_in_calibration)
    levels: int = struct.field(pytree_node=False, default=10)
    negotiation: bool | Protocol = struct.field(pytree_node=False, default=False)
    observation: Literal["original", "split", "compact"] = struct.field(
        pytree_node=False, default="original"
    )
    interest_rate: float = 0.1
    debt_multiplier: float = 10.0
    home_preference: float = 0.5
    continuous: bool = struct.field(pytree_node=False, default=False)
    damages: parts.DamageModel = struct.field(default_factory=DiceDamages)
    abatement: parts.AbatementModel = struct.field(default_factory=DiceAbatement)
    temperature: parts.TemperatureModel = struct.field(default_factory=DiceTemperature)
    carbon: parts.CarbonModel = struct.field(default_factory=DiceCarbon)
    welfare: parts.WelfareModel | None = None
    trade: bool = struct.field(pytree_node=False, default=True)
    growth: parts.GrowthModel = struct.field(default_factory=RiceGrowth)
    transfers: parts.TransferModel | None = None
    tariff_revenue: TariffRevenue | None = None

    _trains_briefly = True

    @property
    def num_players(self) -> int:
        return self.calibration.num_regions

    @property
    def protocol(self) -> Protocol:
        """The protocol in force. Without negotiation, one that has no stages and no moves."""
        if isinstance(self.negotiation, Protocol):
            return self.negotiation
        return Bilateral() if self.negotiation else Protocol()

    @property
    def top_level(self) -> int:
        """The entry of an action that stands for a rate of 1."""
        return 1 if self.continuous else self.levels

    @property
    def steps_per_period(self) -> int:
        return self.protocol.num_stages + 1

    @property
    def max_steps(self) -> int:
        return self.calibration.num_periods * self.steps_per_period

    @property
    def restricts_actions(self) -> bool:
        return bool(self.negotiation) and not self.continuous

    @property
    def observation_space(self) -> Box | dict[str, Box]:
        shared, own = observation.feature_counts(self)
        if self.observation == "split":
            return {"shared": Box(shape=(1, shared)), "own": Box(shape=(self.num_players, own))}
        return Box(shape=(self.num_players, shared + own))

    @property
    def action_space(self) -> MultiDiscrete | Box:
        regions = self.num_players
        sizes = (self.levels,) * actions.num_rates(regions, self.trade)
        sizes += negotiation.move_sizes(self.protocol, regions, self.levels)
        shape = regions, len(sizes)
        return Box(0, 1, shape) if self.continuous else MultiDiscrete(sizes, shape)

    def action(
        self,
        *,
        savings: ArrayLike = 0,
        mitigation: ArrayLike = 0,
        export_limit: ArrayLike = 0,
        tariffs: ArrayLike = 0,
        import_bids: ArrayLike = 0,
        **moves: ArrayLike,
    ) -> Array:
        """An action `[regions, entries]` from levels or, if `continuous`, rates, given by name.

        The first three broadcast to `[regions]` and the next two to `[regions, regions]`, the row
        being the region that acts. `moves` are the protocol's. Those of `Bilateral` (`promises`,
        `requests` and `decisions`) may always be given, and count only where the protocol has them.
        """
        known = dict.fromkeys(move.name for move in (*self.protocol.moves, *Bilateral.moves))
        for name in moves.keys() - known:
            raise TypeError(f"{name!r} is none of {', '.join([*actions.Rates._fields, *known])}")
        rates = savings, mitigation, export_limit, tariffs, import_bids
        named = dict(zip(actions.Rates._fields, rates, strict=True))
        if not self.trade and any(not isinstance(x, int | float) or x for x in rates[2:]):
            raise InputError("with trade=False an action has no export_limit, tariffs or bids")
        entries = [actions.encode_rates(self.num_players, named, self.trade)]
        if self.protocol.moves:
            entries.append(negotiation.encode_moves(self.protocol, self.num_players, moves))
        return jnp.concatenate(entries, axis=1, dtype=float if self.continuous else None)

    @jit
    def action_mask(self, state: RiceState) -> Bool[Array, "regions choices"] | None:
        """The choices of all entries, end to end. False marks a level that the talks ruled out."""
        if self.continuous:
            return None
        regions, protocol = self.num_players, self.protocol
        masks = actions.allowed_levels(
            regions, protocol.bounds(self, state), self.levels, self.trade
        )
        in_talks = sum(negotiation.move_sizes(protocol, regions, self.levels))
        return jnp.concatenate([*masks, jnp.ones((regions, in_talks), bool)], axis=1)

    def _rates(self, state: RiceState, action: Array) -> actions.Rates | actions.DomesticRates:
        """The rates that `action` would put in force."""
        rates = actions.decode_rates(action, self.top_level, self.trade)
        if self.continuous and self.negotiation:
            return actions.within(rates, self.protocol.bounds(self, state))
        return rates

    def _reset(self, key: PRNGKeyArray) -> RiceState:
        climate = self.temperature.start(self), self.carbon.start(self)
        state, nothing = initial_state(self.calibration, *climate), jnp.zeros(self.num_players)
        state = state.replace(
            transfers=nothing if has_transfers(self) else None,
            tariff_revenue=None if self.tariff_revenue is None else nothing,
        )
        return self.protocol.start(self, state)

    def _step(self, state: RiceState, action: Array) -> RiceState:
        after_period = economy.run_period(self, state, self._rates(state, action))
        after = negotiation.after_talks(self, state, action, otherwise=after_period)
        return after.replace(reward=actions.flag_nan(after.reward, action))

    def _observe(self, state: RiceState) -> PyTree[Array]:
        return observation.LAYOUTS[self.observation](self, state)

    def _validate(self) -> None:
        if not isinstance(self.calibration, Calibration):
            raise InputError(
                "calibration must be a Calibration, from rice.load_calibration(name or path)"
            )
        check_calibration(self.calibration)
        check_count("levels", self.levels, low=2, high=MAX_LEVELS)
        check_choice("observation", self.observation, observation.LAYOUTS)
        check_number("interest_rate", self.interest_rate, low=-1)
        check_number("debt_multiplier", self.debt_multiplier)
        check_number("home_preference", self.home_preference, high=1)
        check_choice("continuous", self.continuous, (False, True))
        check_choice("trade", self.trade, (False, True))
        for name, kind in (_PARTS | _OPTIONAL_PARTS).items():
            part = getattr(self, name)
            if isinstance(part, kind):
                part.validate(self)
            elif part is not None or name in _PARTS:
                raise InputError(
                    f"{name} must be an instance of rice.{kind.__name__}, not {part!r}"
                )
        negotiation.check_protocol(self)
