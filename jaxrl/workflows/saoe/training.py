"""`jaxrl saoe train`: learn on the early dates, choose on the next, and test on the last."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from jaxrl import envs
from jaxrl.algorithms.ppo import PPO, Policy, PPOState
from jaxrl.core.checks import check_choice, check_number
from jaxrl.envs import saoe
from jaxrl.networks import QlibRecurrent
from jaxrl.runs import Run, checkpoints
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.saoe import costs, data, plots, report, results
from jaxrl.workflows.training import NetworkConfig, Setup, ppo_chunk
from jaxrl.workflows.workflow import RunConfig, Workflow

_ACTIONS = {
    "vwap": saoe.Vwap(logarithmic=True),
    "twap": saoe.Twap(logarithmic=True),
    "categorical": saoe.Categorical(4, finish=True),
}
_QLIB_REWARDS = {"pa-penalty": saoe.PAPenaltyReward(4.0, 0.01), "ppo": saoe.PPOReward()}
_VALIDATIONS = 40


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(costs.CostConfig, data.DataConfig, RunConfig):
    """Train an execution policy, and test it against the standard schedules.

    Attributes:
        action: Scale the VWAP or TWAP schedule, or pick a quarter of the order as in qlib.
        reward: The net advantage that the report shows, or one of qlib's two rewards.
        qlib_network: Use qlib's recurrent network over all of the day's bars, with this cell.
        validation: The share of dates on which the best policy is chosen.
        test: The share of dates, the last ones, on which it is tested.
        checkpoint_seconds: The time between checkpoints.
    """

    action: Literal["vwap", "twap", "categorical"] = "vwap"
    reward: Literal["net", "pa-penalty", "ppo"] = "net"
    qlib_network: Literal["none", "gru", "lstm", "rnn"] = "none"
    validation: float = 0.15
    test: float = 0.2
    checkpoint_seconds: float = 15.0
    ppo: PPO = PPO(
        total_steps=2_000_000,
        num_envs=1024,
        num_steps=None,
        num_epochs=2,
        num_minibatches=4,
        learning_rate=2e-3,
        gamma=1.0,
        lam=1.0,
    )
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


def train(config: TrainConfig, network: nn.Module | None = None) -> Run:
    """Train, test and fill a run folder. `network` takes the place of `config.network`."""
    return WORKFLOW.start(config, network)


def make_env(config: TrainConfig, inputs: data.Inputs) -> saoe.Saoe:
    """The env as it is tested: its reward is the net advantage."""
    check_choice("action", config.action, _ACTIONS)
    return envs.make(
        "saoe",
        market=inputs.market,
        ticks_per_step=inputs.ticks_per_step,
        action=_ACTIONS[config.action],
        observation=saoe.Compact() if config.qlib_network == "none" else saoe.FullHistory(),
        orders=inputs.orders.get("train"),
        **costs.env_options(config),
    )


class _Job(NamedTuple):
    inputs: data.Inputs
    env: saoe.Saoe  # as it is tested
    setup: Setup


class _Progress(struct.PyTreeNode):
    """The learner, and the policy that has done best in validation, with its score and update."""

    learner: PPOState
    policy: Policy
    score: Array
    update: Array

    @classmethod
    def of(cls, learner: PPOState) -> "_Progress":
        return cls(learner, learner.policy, jnp.asarray(-jnp.inf, float), jnp.zeros((), int))


class _Workflow(Workflow[TrainConfig]):
    command = "saoe train"
    files = (data.FILE, "learning.png", *report.FILES)
    config_type = TrainConfig

    def start(self, config: TrainConfig, network: nn.Module | None = None) -> Run:
        return super().start(costs.settled(config), network)

    def folder_name(self, config: TrainConfig) -> str:
        return "saoe-synthetic" if config.data is None else "saoe"

    def prepare(self, config: TrainConfig, run: Run | None, network: nn.Module | None) -> _Job:
        check_number("checkpoint_seconds", config.checkpoint_seconds)
        inputs = data.load_inputs(run.path) if run else _read_inputs(config)
        env = make_env(config, inputs)
        if network is None:
            is_qlib = config.qlib_network != "none"
            network = QlibRecurrent(config.qlib_network) if is_qlib else config.network.build()
        return _Job(inputs, env, Setup.of(config.ppo, _as_trained(config, env), network))

    def save_inputs(self, inputs: _Job, run: Run) -> None:
        data.save_inputs(inputs.inputs, run.path)

    def facts(self, inputs: _Job) -> dict[str, Any]:
        return {"synthetic": inputs.env.market.synthetic}

    def load_env(self, run: Run) -> saoe.Saoe:
        config = self.config_of(run)
        return _as_trained(config, make_env(config, data.load_inputs(run.path)))

    def load_policy(self, run: Run, network: nn.Module | None) -> Policy:
        like = self.reopen(run, network).setup.template.policy
        return checkpoints.restore(run, like, "policy")[1]

    def work(self, run: Run, config: TrainConfig, inputs: _Job) -> dict[str, Any]:
        env, orders = inputs.env, inputs.inputs.orders
        report.describe(env.market, orders)
        best = _learn(run, config, inputs)
        print(f"Chose the policy of update {best.update}: {best.score:+.2f} bp in validation")
        plots.learning(run, env.market, int(best.update))
        summary = report.write(run, env, best.policy, orders["test"], "Test orders")
        return summary | {
            "env_steps": run.metrics[-1]["env_steps"],
            "chosen_update": best.update,
            "validation_return": best.score,
        }


def _read_inputs(config: TrainConfig) -> data.Inputs:
    market = data.read_market(config, config.seed)
    orders = data.read_orders(config, market, config.seed)
    parts = saoe.split_by_date(orders, market, config.validation, config.test)
    named = dict(zip(("train", "validation", "test"), parts, strict=True))
    return data.Inputs(market, named, data.step_length(config, market))


def _as_trained(config: TrainConfig, env: saoe.Saoe) -> saoe.Saoe:
    check_choice("reward", config.reward, ("net", *_QLIB_REWARDS))
    return env.replace(reward=_QLIB_REWARDS.get(config.reward, env.reward))


def _learn(run: Run, config: TrainConfig, job: _Job) -> _Progress:
    ppo, setup = config.ppo, job.setup
    num_updates = ppo.num_updates(setup.env)
    interval = max(1, num_updates // _VALIDATIONS)

    def advance(state: _Progress, rows: Sequence[Row]) -> Chunk:
        chunk = ppo_chunk(ppo, state.learner, setup.env, rows)
        state, update, score = state.replace(learner=chunk.state), len(rows) + 1, math.nan
        if (num_updates - update) % interval == 0:
            policy, orders = chunk.state.policy, job.inputs.orders["validation"]
            score = float(results.backtest_in_batches(job.env, policy, orders).total_reward.mean())
            if score > state.score:
                best = jnp.asarray(score, float), jnp.asarray(update, int)
                state = _Progress(chunk.state, policy, *best)
        labels = {"validation_return": score, "synthetic": int(job.env.market.synthetic)}
        return Chunk(state, chunk.row | labels, chunk.finite)

    key = jax.random.key(config.seed)
    return run_chunks(
        run,
        jax.eval_shape(_Progress.of, setup.template),
        advance,
        num_updates,
        checkpoint_seconds=config.checkpoint_seconds,
        progress=config.progress,
        shown=("episode_return", "validation_return"),
        start=lambda: _Progress.of(ppo.init(key, setup.env, setup.trunk)),
    )


WORKFLOW = _Workflow()
