"""Masks at their edges, NaN actions, the game without trade, transfers, and DICE's equations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import rice
from jaxrl.envs.rice import dice

KEY = jax.random.key(0)
THREE = rice.load_calibration("3-regions")


class Rule(rice.Protocol):
    least: float = 0.0
    most: float = 1.0

    def bounds(self, env, state):
        return {"mitigation": (self.least, self.most)}


class Fine(rice.Protocol):
    """The first region owes the second more than it has, and the third owes it a negative sum."""

    def payments(self, env, before, after):
        return jnp.array([[5.0, 1e6, 0], [0, 0, 0], [0, -1, 0]])


def make(**options):
    return jaxrl.make("rice", calibration=THREE, **options)


@pytest.mark.parametrize(
    ("least", "most", "allowed"),
    [(1.0, 1.0, [9]), (0.96, 2.0, [9]), (0.6, 0.2, [6]), (-1.0, -0.5, [0]), (0.7, 1.0, [7, 8, 9])],
)
def test_no_bounds_leave_an_empty_mask(least, most, allowed):
    env = make(negotiation=Rule(least, most), trade=False)
    mask = np.asarray(env.action_mask(make(trade=False).reset(KEY)))
    assert np.flatnonzero(mask[0, 10:]).tolist() == allowed and mask[:, :10].all()


def test_a_nan_in_any_entry_is_a_nan_reward_for_that_region():
    env = make(negotiation=rice.BasicClub(), continuous=True)
    state, action = env.reset(KEY), np.full(env.action_space.shape, 0.3, np.float32)
    for _ in range(env.steps_per_period):
        for entry in range(action.shape[1]):
            faulty = action.copy()
            faulty[1, entry] = np.nan
            assert np.isnan(np.asarray(env.step(state, faulty).reward)[1])
        state = env.step(state, action)
        assert np.isfinite(state.reward).all()
    # Nor does a NaN that has entered the state turn into a plausible number later.
    state = state.replace(capital=np.float32([np.nan, 1, 1]))
    for _ in range(env.steps_per_period):
        state = env.step(state, action)
    assert np.isnan(np.asarray(state.reward)[0])


@pytest.mark.slow
def test_a_nan_action_of_the_planner_is_a_nan_reward():
    env = jaxrl.make("rice-planner", calibration=THREE)
    assert np.isnan(env.step(env.reset(KEY), np.array([np.nan, 0.2])).reward).all()


def test_goods_that_pass_outside_the_market_sum_to_zero():
    parts = {"transfers": rice.CarbonDividend(200.0), "tariff_revenue": rice.TariffRevenue(0.25)}
    env = make(continuous=True, debt_multiplier=0.0, **parts)
    actions = np.random.default_rng(0).uniform(0.05, 0.3, (2, 3, 9))
    before = jax.device_get(env.step(env.reset(KEY), actions[0]))
    after = jax.device_get(env.step(before, actions[1]))

    dues = 0.2 * (after.emissions - after.land_emissions)
    dividends = dues.sum() * before.labor / before.labor.sum()
    np.testing.assert_allclose(after.transfers, dividends - dues, atol=1e-5)
    assert abs(after.transfers).min() > 0.1 and abs(after.transfers.sum()) < 1e-5
    duties = after.imports * before.tariffs
    np.testing.assert_allclose(after.tariff_revenue, 0.75 * duties.sum(1) + duties.sum(0) / 4, 1e-5)
    assert abs((after.tariff_revenue - duties.sum(1)).sum()) < 1e-5

    # Undoing the Armington aggregate shows that all that was not invested is consumed.
    foreign = after.imports - duties
    home = (2 * np.sqrt(after.consumption) - np.sqrt(foreign).sum(1) / 2) ** 2
    spare = after.gross_output - after.investment
    assert home.sum() + foreign.sum() == pytest.approx(spare.sum(), rel=1e-5)


def test_a_protocol_and_a_part_pay_together_and_nobody_pays_more_than_it_has():
    env = make(trade=False, negotiation=Fine(), transfers=rice.MitigationFund(100.0))
    start = jax.device_get(env.reset(KEY))
    state = jax.device_get(env.step(start, env.action(savings=2, mitigation=np.array([0, 0, 5]))))
    spare = 0.8 * state.gross_output
    earned = 0.1 * start.intensity[2] * 0.5 * state.production[2]
    paid = earned * state.production[1] / state.production.sum() + 1
    np.testing.assert_allclose(state.transfers, [-spare[0], spare[0] - paid, paid], rtol=1e-4)
    np.testing.assert_allclose(4 * state.consumption, spare + state.transfers, atol=1e-4)


@pytest.mark.slow
def test_without_trade_an_action_has_two_entries_and_the_same_result():
    whole, alone = make(), make(trade=False)
    assert alone.action_space.shape == (3, 2)
    rates = {"savings": np.array([1, 2, 3]), "mitigation": 4}
    rewards = [rice.replay(env, env.action(**rates)).reward for env in (whole, alone)]
    np.testing.assert_allclose(*rewards, rtol=1e-5)
    with pytest.raises(jaxrl.InputError, match="trade=False"):
        alone.action(import_bids=3)


def test_dice_takes_the_steps_of_its_workbook():
    """The values are from the sheet "opttax" of Nordhaus's DICE2016R-090916ap-v2.xlsm."""
    env = rice.dice_2016()
    first = jax.device_get(env.step(env.reset(KEY), np.array([[0.26059, 0.9]])))
    second = jax.device_get(env.step(first, np.array([[0.25718, 0.18715]])))
    found = [
        *(first.mitigation, first.emissions, first.consumption, first.labor, first.productivity),
        *(first.temperature, first.carbon_mass, second.gross_output, second.emissions),
    ]
    expected = [0.03, 38.34038, 77.6358, 7853.091, 5.53571]
    expected += [1.01634, 0.02788, 891.33185, 471.2893, 1740.6707, 125.01008, 35.40248]
    np.testing.assert_allclose(np.concatenate(found), expected, rtol=2e-5)
    late = env.step(first.replace(period=np.int32(29)), np.array([[0.25, 1.0]]))
    assert late.mitigation.item() == pytest.approx(1.2) and late.emissions.item() < 0
    assert env.calibration.time_preference.item() == pytest.approx(dice.DISCOUNT_RATE)
