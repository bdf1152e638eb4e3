"""`jaxrl saoe train`: learn on the early dates, choose on the next, and test on the last."""

import dataclasses
import math
from typing import Any, Literal

import flax.linen as nn
import jax
import tyro

from jaxrl import envs
from jaxrl.algorithms.dqn import DQN
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.core import Env
from jaxrl.core.checks import check_choice, check_count
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent
from jaxrl.runs import Run
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Best, Trainer, Validation
from jaxrl.workflows.saoe import costs, data, plots, report, results
from jaxrl.workflows.training import Job, NetworkConfig, PolicyConfig, PolicyWorkflow

_ACTIONS = {
    "vwap": saoe.Vwap(logarithmic=True),
    "twap": saoe.Twap(logarithmic=True),
    "categorical": saoe.Categorical(4, finish=True),
}
_MULTIPLES = 0.125, 0.5, 1.0, 2.0, 8.0  # of a schedule, for a learner that needs a discrete action
_QLIB_REWARDS = {"pa-penalty": saoe.PAPenaltyReward(4.0, 0.01), "ppo": saoe.PPOReward()}
_VALIDATIONS = 40
_SCORE = "validation_return"
_DQN = DQN(
    total_steps=1_000_000,
    num_envs=256,
    num_steps=None,
    buffer_size=200_000,
    batch_size=1024,
    gradient_steps=8,
    gamma=1.0,
    normalize_observations=False,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(costs.CostConfig, data.DataConfig, PolicyConfig):
    """Train an execution policy, and test it against the standard schedules.

    Attributes:
        action: Scale the VWAP or TWAP schedule, or pick a quarter of the order as in qlib.
        reward: The net advantage that the report shows, or one of qlib's two rewards.
        qlib_network: Use qlib's recurrent network over all of the day's bars, with this cell.
        validation: The share of dates on which the best policy is chosen.
        test: The share of dates, the last ones, on which it is tested. Unless this or
            --validation is changed, qlib's folders of orders keep their own split.
        learner: PPO, or Double DQN. With --learner dqn, --help lists that one's flags.
    """

    action: Literal["vwap", "twap", "categorical"] = "vwap"
    reward: Literal["net", "pa-penalty", "ppo"] = "net"
    qlib_network: Literal["none", "gru", "lstm", "rnn"] = "none"
    validation: float = 0.15
    test: float = 0.2
    learner: Literal["ppo", "dqn"] = "ppo"
    ppo: PPO = PPO(
        total_steps=2_000_000,
        num_envs=1024,
        num_steps=None,
        num_epochs=2,
        num_minibatches=4,
        learning_rate=2e-3,
        gamma=1.0,
        lam=1.0,
        normalize_observations=False,
    )
    dqn: tyro.conf.Suppress[DQN] = _DQN
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


@dataclasses.dataclass(frozen=True, kw_only=True)
class _WithDQNFlags(TrainConfig):
    """Train an execution policy by Double DQN, and test it against the standard schedules."""

    ppo: tyro.conf.Suppress[PPO] = TrainConfig.ppo
    dqn: DQN = _DQN


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, test and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


def make_env(config: TrainConfig, inputs: data.Inputs) -> saoe.Saoe:
    """The env as it is tested: its reward is the net advantage."""
    check_choice("action", config.action, _ACTIONS)
    action = _ACTIONS[config.action]
    if config.learner == "dqn" and isinstance(action, saoe.Schedule):
        action = action.replace(logarithmic=False, choices=_MULTIPLES)
    return envs.make(
        "saoe",
        market=inputs.market,
        ticks_per_step=inputs.ticks_per_step,
        action=action,
        observation=saoe.Compact() if config.qlib_network == "none" else saoe.FullHistory(),
        orders=inputs.orders.get("train"),
        **costs.env_options(config),
    )


class _Workflow(PolicyWorkflow[TrainConfig]):
    command = "saoe train"
    files = (data.FILE, "learning.png", *report.FILES)
    config_type = TrainConfig
    leading_settings = ("init_from", "learner")

    def defaults(self, **leading: str) -> TrainConfig:
        config = super().defaults(**leading)
        return _WithDQNFlags(**vars(config)) if config.learner == "dqn" else config

    def settle(self, config: TrainConfig, given: Given) -> tuple[TrainConfig, Given]:
        return costs.settled(config), given

    def folder_name(self, config: TrainConfig) -> str:
        return "saoe-synthetic" if config.data is None else "saoe"

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Env:
        return self.plan(config, run, given).trainer.env

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        check_choice("learner", config.learner, ("ppo", "dqn"))
        check_choice("reward", config.reward, ("net", *_QLIB_REWARDS))
        inputs = data.load_inputs(run) if run else _read_inputs(config)
        tested = make_env(config, inputs)
        env = tested.replace(reward=_QLIB_REWARDS.get(config.reward, tested.reward))
        learner = getattr(config, config.learner)
        is_qlib = config.qlib_network != "none"
        network = QlibRecurrent(config.qlib_network) if is_qlib else config.network.build()
        for name in ("total_steps", "num_envs"):
            check_count(name, getattr(learner, name))

        def measure(policy: Policy, _: int) -> Row:
            played = results.backtest_in_batches(tested, policy, inputs.orders["validation"])
            return {_SCORE: float(played.total_reward.mean())}

        last = learner.num_updates(env)
        updates = range(last, 0, -max(1, last // _VALIDATIONS))
        trainer = Trainer(
            env,
            learner,
            network,
            jax.random.key(config.seed),
            validation=Validation(updates, measure, _SCORE, keep_best=True),
            labels={_SCORE: math.nan, "synthetic": int(env.market.synthetic)},
            shown=("episode_return", _SCORE),
        )
        seed = config.seed if config.data is None else None
        return Job(trainer, (inputs, tested, seed), {"synthetic": env.market.synthetic})

    def save_data(self, job: Job, run: Run) -> None:
        inputs, _, seed = job.data
        data.save_inputs(inputs, run, seed)

    def work(self, run: Run, config: TrainConfig, inputs: Job) -> dict[str, Any]:
        report.describe(inputs.data[0].market, inputs.data[0].orders)
        return super().work(run, config, inputs)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Best) -> dict[str, Any]:
        inputs, env, _ = job.data
        print(f"Chose the policy of update {state.update}: {state.score:+.2f} bp in validation")
        plots.learning(run, env.market, int(state.update))
        summary = report.write(run, env, state.policy, inputs.orders["test"], "Test orders")
        return summary | {"chosen_update": state.update, _SCORE: state.score}


def _read_inputs(config: TrainConfig) -> data.Inputs:
    market = data.read_market(config, config.seed)
    has_shares = (config.validation, config.test) != (TrainConfig.validation, TrainConfig.test)
    if has_shares or not (parts := data.read_periods(config, market, config.seed)):
        orders = data.read_orders(config, market, config.seed)
        parts = list(saoe.split_by_date(orders, market, config.validation, config.test))
    named = dict(zip(("train", "validation", "test"), parts, strict=True))
    return data.Inputs(market, named, data.step_length(config, market))


WORKFLOW = _Workflow()
