"""`jaxrl saoe train`: learn on the early dates, choose on the next, and test on the last."""

import dataclasses
import math
from pathlib import Path
from typing import Any, Literal

import flax.linen as nn
import jax
import numpy as np
import tyro

from jaxrl import envs
from jaxrl.algorithms.dqn import DQN
from jaxrl.algorithms.live_steps import LiveSteps
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.core import Env, InputError, references
from jaxrl.core.checks import check_choice, check_count
from jaxrl.envs import saoe
from jaxrl.envs.saoe.backtests import warn_of_no_past
from jaxrl.envs.saoe.own_parts import check_causal
from jaxrl.envs.saoe.splits import Fold, stacked, walk_forward
from jaxrl.networks import QlibRecurrent
from jaxrl.runs import Run, checkpoints
from jaxrl.runs import given as givens
from jaxrl.runs.devices import scalable
from jaxrl.runs.given import Given
from jaxrl.runs.several import Several
from jaxrl.runs.trainer import Best, Trainer, Validation
from jaxrl.runs.warm_start import WarmStart
from jaxrl.workflows.saoe import costs, data, qlib_policy, qlib_settings, report, validation
from jaxrl.workflows.training import Job, NetworkConfig, PolicyConfig, PolicyWorkflow, check_unused

_ACTIONS = {
    "vwap": saoe.Vwap(logarithmic=True),
    "twap": saoe.Twap(logarithmic=True),
    "categorical": saoe.Categorical(4, finish=True),
}
_MULTIPLES = 0.125, 0.5, 1.0, 2.0, 8.0  # of a schedule, for a learner that needs a discrete action
_QLIB_REWARDS = {"pa-penalty": saoe.PAPenaltyReward(4.0, 0.01), "ppo": saoe.PPOReward()}
_VALIDATIONS = 40
_MOST_POLICIES = 200
_DQN = scalable(
    DQN(
        total_steps=1_000_000,
        num_envs=256,
        num_steps=None,
        buffer_size=200_000,
        batch_size=1024,
        gradient_steps=8,
        gamma=1.0,
        normalize_observations=False,
    )
)
_PPO = scalable(
    PPO(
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
        validation_from: The first date of validation, as 2024-06-28, in place of its share.
        test_from: The first date of the test, in place of its share.
        folds: Walk forward: cut the test dates into this many parts, and train anew before each.
        seeds: Train this many policies for each fold, with the seeds from --seed on.
        choose_by: Keep the policy whose lead over the best schedule has the highest lower bound
            (the usual), or the one with the highest mean.
        budget: What --total-steps counts: the steps that are really taken (the usual), or whole
            episodes as if none ended early.
        learner: PPO, or Double DQN. With --learner dqn, --help lists that one's flags.
    """

    action: Literal["vwap", "twap", "categorical"] = "vwap"
    reward: Literal["net", "pa-penalty", "ppo"] = "net"
    qlib_network: Literal["none", "gru", "lstm", "rnn"] = "none"
    validation: float = 0.15
    test: float = 0.2
    validation_from: str | None = None
    test_from: str | None = None
    folds: int = 1
    seeds: int = 1
    choose_by: Literal["bound", "mean"] | None = None
    budget: Literal["steps", "whole-episodes"] | None = None
    learner: Literal["ppo", "dqn"] = "ppo"
    ppo: PPO = _PPO
    dqn: tyro.conf.Suppress[DQN] = _DQN
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


@dataclasses.dataclass(frozen=True, kw_only=True)
class _WithDQNFlags(TrainConfig):
    """Train an execution policy by Double DQN, and test it against the standard schedules."""

    ppo: tyro.conf.Suppress[PPO] = TrainConfig.ppo
    dqn: DQN = _DQN


def train(
    config: TrainConfig, network: nn.Module | None = None, parts: saoe.Parts | None = None
) -> Run:
    """Train, test and fill a run folder. `network` takes the place of `config.network`.

    `jaxrl.resume` and the loaders take `parts` of your own again as `env=`.
    """
    return WORKFLOW.start(config, network, env=parts)


def make_envs(config: TrainConfig, inputs: data.Inputs, given: Given) -> tuple[Any, Any]:
    """The env for training, and the one for tests. There `NetAdvantage` replaces qlib's rewards."""
    check_choice("action", config.action, _ACTIONS)
    check_choice("reward", config.reward, ("net", *_QLIB_REWARDS))
    action = _ACTIONS[config.action]
    if config.learner == "dqn" and isinstance(action, saoe.Schedule):
        action = action.replace(logarithmic=False, choices=_MULTIPLES)
    usual = costs.env_options(config, inputs.market)
    options = usual | {
        "action": action,
        "observation": saoe.Compact() if config.qlib_network == "none" else saoe.FullHistory(),
        "reward": _QLIB_REWARDS.get(config.reward, usual["reward"]),
    }
    env: Any = envs.make(
        "saoe",
        market=inputs.market,
        ticks_per_step=inputs.ticks_per_step,
        orders=inputs.orders.get("train"),
        **parts_of(given)._options(options),
    )
    is_qlibs = type(env.reward) in map(type, _QLIB_REWARDS.values())
    return env, env.replace(reward=usual["reward"]) if is_qlibs else env


def parts_of(given: Given) -> saoe.Parts:
    if not isinstance(given.env, saoe.Parts | None):
        raise InputError(f"order execution takes a saoe.Parts, not a {type(given.env).__name__}")
    return given.env or saoe.Parts()


def for_any_day(strategy: Any, env: saoe.Saoe) -> Any:
    """`strategy`, made to accept the days of `env`, which may not be as long as those it knows.

    A full history's shape depends on that length, but none of a policy's weights does.
    """
    if not isinstance(strategy, Policy):
        return strategy
    return strategy.replace(observation_spaces=tuple(jax.tree.leaves(env.observation_space)))


class _Workflow(PolicyWorkflow[TrainConfig]):
    command = "saoe train"
    files = (data.FILE, *validation.FILES, *report.FILES)
    config_type = TrainConfig
    leading_settings = ("init_from", "learner", "qlib_config", "costs")

    def defaults(self, **leading: str) -> TrainConfig:
        file, calibration = leading.pop("qlib_config", None), leading.pop("costs", None)
        if file or _is_file(leading.get("init_from")):
            leading.pop("init_from", None)
        config = super().defaults(**leading)
        config = qlib_settings.applied(config, Path(file)) if file else config
        if calibration:  # it takes the place of inherited costs
            config = dataclasses.replace(config, **dict.fromkeys(["impact", *costs.FLAGS.values()]))
        return _WithDQNFlags(**vars(config)) if config.learner == "dqn" else config

    def settle(self, config: TrainConfig, given: Given) -> tuple[TrainConfig, Given]:
        if config.qlib_config is None:  # a flag may override the learner that the file sets up
            check_unused(config, TrainConfig, "ppo" if config.learner == "dqn" else "dqn")
        config, given = qlib_settings.settled(config, given)
        # None is kept for runs of format 1, where it means "whole-episodes" and "mean".
        chosen: Any = {"budget": config.budget or "steps", "choose_by": config.choose_by or "bound"}
        if config.init_from and _is_file(config.init_from) and config.qlib_network == "none":
            network, params = qlib_policy.read_network(config.init_from)
            chosen |= {"qlib_network": network.cell, "action": "categorical"}
            action = parts_of(given).action or qlib_policy.action_of(params)
            given = given._replace(env=parts_of(given).replace(action=action))
        return costs.settled(dataclasses.replace(config, **chosen)), given

    def recall(self, run: Run, given: Given, parts: tuple[str, ...] = givens.PARTS) -> Given:
        named = references.resolve(given.env) if isinstance(given.env, str) else given.env
        return super().recall(run, given._replace(env=named), parts)

    def folder_name(self, config: TrainConfig) -> str:
        return "saoe-synthetic" if config.data is None else "saoe"

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Env:
        return self.plan(config, run, given).trainer.env

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        _check(config)
        inputs = data.load_inputs(run) if run else _read_inputs(config)
        env, tested = make_envs(config, inputs, given)
        if run is None and (parts_of(given).features or parts_of(given).observation):
            check_causal(env, inputs.orders["train"][-1])
        folds = walk_forward(Fold(**inputs.orders), inputs.market, config.folds)
        study = validation.Study(config, inputs, tested, folds)
        return Job(_trainer(config, env, study), study, {"synthetic": env.market.synthetic})

    def save_data(self, job: Job, run: Run) -> None:
        config = job.data.config
        data.save_inputs(job.data.inputs, run, config.seed if config.data is None else None)

    def load_policy(self, run: Run, given: Given) -> Any:
        return self.policy_of(run, self.reopen(run, given))

    def work(self, run: Run, config: TrainConfig, inputs: Job) -> dict[str, Any]:
        market, orders, _ = inputs.data.inputs
        report.describe(market, {name: orders[name] for name in Fold._fields})
        warn_of_no_past(market, orders["test"])
        return super().work(run, config, inputs)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Best) -> dict[str, Any]:
        return job.data.report(run, state)

    def policy_of(self, run: Run, job: Job) -> Any:
        """The run's policy: of several, the one that `Study.chosen` picks."""
        if not isinstance(job.trainer, Several):
            return job.trainer.load_policy(run)
        best = checkpoints.restore(run, job.trainer.template)[1]
        return jax.device_put(job.data.unstacked(best.policy)[job.data.chosen(best)])

    def _warm_start(self, config: TrainConfig, trainer: Trainer, given: Given) -> WarmStart:
        source = Run(config.init_from)  # type: ignore[arg-type]
        if _is_file(source):
            return WarmStart.of(source, qlib_policy.load_qlib_policy(source, trainer.env), {})  # type: ignore[arg-type]
        if source.config.get("command") != self.command:
            return super()._warm_start(config, trainer, given)
        is_own = {part: not x["built_in"] for part, x in source.config["given"].items()}
        job = self.reopen(source, Given(**{x: getattr(given, x) for x in is_own if is_own[x]}))
        return WarmStart.of(source, self.policy_of(source, job), job.trainer.value_units(source))


def _is_file(path: Any) -> bool:
    return path is not None and Path(path).expanduser().is_file()


def _check(config: TrainConfig) -> None:
    check_choice("learner", config.learner, ("ppo", "dqn"))
    check_choice("choose_by", config.choose_by, (None, "bound", "mean"))
    check_choice("budget", config.budget, (None, "steps", "whole-episodes"))
    learner = getattr(config, config.learner)
    check_count("total_steps", learner.total_steps)
    check_count("num_envs", learner.num_envs)
    check_count("folds", config.folds)
    check_count("seeds", config.seeds)
    check_count("folds times seeds", config.folds * config.seeds, high=_MOST_POLICIES)
    if config.folds * config.seeds > 1 and getattr(learner, "shard", False):
        raise InputError("--shard divides one policy's envs, so it takes one fold and one seed")


def _trainer(config: TrainConfig, env: saoe.Saoe, study: validation.Study) -> Trainer:
    learner = getattr(config, config.learner)
    if config.budget == "steps" and learner.num_steps is None:
        learner = LiveSteps(learner)
    is_qlib = config.qlib_network != "none"
    network = QlibRecurrent(config.qlib_network) if is_qlib else config.network.build()
    last, scores = learner.num_updates(env), study.member_scores
    updates = [*range(last, 0, -max(1, last // _VALIDATIONS))]
    if config.choose_by == "bound":
        # The first update's policy is almost its schedule, and should win if nothing can be learnt.
        updates = sorted({1, *updates})
    blanks = dict.fromkeys([validation.RETURN, study.score, *scores], math.nan)
    options: Any = {
        "validation": Validation(updates, study.measure, study.score, True, scores),
        "labels": blanks | {"synthetic": int(env.market.synthetic)},
        "shown": ("episode_return", validation.RETURN),
    }
    if len(study.members) == 1:
        return Trainer(env, learner, network, jax.random.key(config.seed), **options)
    folds, seeds = np.array(study.members).T
    orders = stacked([study.folds[fold].train for fold in folds])
    keys = jax.vmap(jax.random.key)(seeds.astype(np.uint32))
    return Several(env, learner, network, keys, fields={"orders": orders}, **options)


def _read_inputs(config: TrainConfig) -> data.Inputs:
    market = data.read_market(config, config.seed)
    names = "validation", "test", "validation_from", "test_from"
    split = {name: getattr(config, name) for name in names}
    is_own = any(value != getattr(TrainConfig, name) for name, value in split.items())
    if is_own or not (parts := data.read_periods(config, market, config.seed)):
        parts = list(
            saoe.split_by_date(data.read_orders(config, market, config.seed), market, **split)
        )
    return data.Inputs(market, Fold(*parts)._asdict(), data.step_length(config, market))


WORKFLOW = _Workflow()
