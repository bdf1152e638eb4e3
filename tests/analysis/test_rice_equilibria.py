"""RICE-N's solvers under protocols, on small games whose answers are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.analysis.rice import (
    best_response_gains,
    coalition_stability,
    nash_equilibrium,
    planner_optimum,
    welfare_weights,
)
from jaxrl.envs import rice

pytestmark = pytest.mark.slow
THREE = rice.load_calibration("3-regions")
BENEFITS = np.array([0.1, 0.15, 0.2])


class PublicGood(rice.WelfareModel):
    """Alone, a region mitigates at its benefit; a coalition, at the sum of its members' benefits.

    The last term is the region's transfers, so a dollar is worth the same to all.
    """

    def __call__(self, env, before, after):
        received = 4 * after.consumption - after.gross_output * (1 - after.savings)
        value = BENEFITS * after.mitigation.sum() - after.mitigation**2 / 2
        return value - (after.savings - 0.3) ** 2 + 1e-4 * received


class Floor(rice.Protocol):
    def bounds(self, env, state):
        return {"mitigation": (0.6, 1)}


class LowestVote(rice.Protocol):
    """The lowest vote binds all, but for those who opt out, which costs them a fee."""

    num_stages = 1
    moves = (rice.Move("votes"), rice.Move("joins", binary=True))

    def start(self, env, state):
        return state.replace(talks=jnp.ones(env.num_players))

    def negotiate(self, env, state, stage, moves):
        floor = moves["votes"].min() * moves["joins"]
        return state.replace(talks=moves["joins"], min_mitigation=floor)


class WithFee(PublicGood):
    fee: float = 0.0

    def __call__(self, env, before, after):
        return super().__call__(env, before, after) - self.fee * (1 - after.talks)


def game(**options):
    world = THREE.replace(num_periods=2)
    options = {"welfare": PublicGood(), "continuous": True, "trade": False} | options
    return jaxrl.make("rice", calibration=world, **options)


def test_the_equilibrium_and_its_replies_keep_to_a_standing_rule():
    env = jaxrl.make("rice", calibration=THREE, negotiation=Floor(), continuous=True)
    plan = np.array(nash_equilibrium(env))
    assert plan[..., 1].min() >= 0.6
    assert best_response_gains(env, plan).max() < 3e-4
    plan[..., 1] = 0.7
    assert best_response_gains(env, plan).min() > 0.01


@pytest.mark.parametrize(("fee", "mitigation"), [(1.0, [0.3] * 3), (0.0, BENEFITS)])
def test_a_common_commitment_holds_only_if_regions_cannot_freely_refuse(fee, mitigation):
    """Bound together, the keenest of them for a low floor wants three times its benefit."""
    env = game(negotiation=LowestVote(), welfare=WithFee(fee))
    plan = nash_equilibrium(env)
    np.testing.assert_allclose(rice.replay(env, plan).mitigation[-1], mitigation, atol=2e-3)
    assert best_response_gains(env, plan).max() < 1e-4

    # From a floor of 0.6, a region's best is to refuse or else to vote for its own best floor.
    bound = env.action(savings=0.3, votes=0.6, joins=1)
    best = (0.6 - BENEFITS) ** 2 if fee == 0 else (0.6 - 3 * BENEFITS) ** 2
    np.testing.assert_allclose(best_response_gains(env, bound), best, atol=1e-3)


def test_the_social_cost_of_carbon_reads_the_talks():
    class Harm(rice.WelfareModel):
        def __call__(self, env, before, after):
            return 4 * after.consumption - (1 - after.talks) * after.carbon_mass[0]

    env = game(negotiation=LowestVote(), welfare=Harm())
    costs = rice.social_cost_of_carbon(env, env.action(joins=np.array([0, 1, 1])))
    np.testing.assert_allclose(costs[-1], [1363.88, 0, 0], rtol=1e-5)


def test_coalitions_and_weighted_planners_find_the_known_answers():
    env = game()
    members, found, verdicts = coalition_stability(env)
    joint = np.where(members, (members * BENEFITS).sum(1, keepdims=True), BENEFITS)
    np.testing.assert_allclose(found.mitigation, joint, atol=1e-4)
    # A member stays if twice its squared benefit, times the others' number, is at least the square
    # of the sum of theirs. The first region never does.
    assert verdicts.internal.tolist() == [True] * 4 + [False, False, True, False]
    others = joint - BENEFITS
    stay = (members.sum(1, keepdims=True) - 1) * BENEFITS**2 - others**2 / 2
    surplus = 2 * (stay * members).sum(1)
    np.testing.assert_allclose(verdicts.surplus * found.value_of_money[:, 0], surplus, atol=1e-4)
    assert verdicts.internal_with_transfers.tolist() == [True] * 8

    weights = np.array([2.0, 3.0, 4.0])
    plan = planner_optimum(env, weights=weights)
    np.testing.assert_allclose(plan[0, :, 1], weights @ BENEFITS / weights, atol=2e-3)


def test_under_negishi_weights_a_transfer_gains_nothing():
    class Gift(rice.TransferModel):
        share: float = 0.0

        def __call__(self, env, before, after):
            return jnp.zeros((3, 3)).at[2, 0].set(self.share * after.gross_output.sum())

    env = jaxrl.make("rice", calibration=THREE, continuous=True, trade=False)

    def returns(share):
        return rice.replay(env.replace(transfers=Gift(share)), env.action(savings=0.25)).reward

    slopes = np.asarray(jax.jvp(returns, (0.0,), (1.0,))[1]).sum(0)
    assert slopes.sum() > 1 and abs(welfare_weights(env, "negishi") @ slopes) < 1e-4
    people = np.asarray(THREE.initial_labor)
    np.testing.assert_allclose(welfare_weights(env, "population"), people / people.mean(), 1e-6)


def test_the_optimum_of_dice_is_the_published_one():
    env = rice.dice_2016()
    plan = planner_optimum(env, discount_rate=0.015)
    costs, states = np.asarray(rice.social_cost_of_carbon(env, plan)), rice.replay(env, plan)
    np.testing.assert_allclose(costs[[0, 1, 17], 0], [30.6967, 36.7176, 271.32], rtol=0.01)
    assert states.temperature[16, 0] == pytest.approx(3.4835, rel=0.01)
    np.testing.assert_allclose(np.asarray(plan)[[1, 17], 0, 1], [0.18715, 0.84144], rtol=0.01)
