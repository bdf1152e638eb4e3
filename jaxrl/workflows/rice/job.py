"""`jaxrl rice train`: all regions learn at once, each for its own return."""

import dataclasses
from typing import Any, ClassVar, Literal

import flax.linen as nn
import tyro

from jaxrl.algorithms.gradient import GradientLearner
from jaxrl.algorithms.ppo import PPO
from jaxrl.analysis.random_play import warn_unless_better
from jaxrl.analysis.rice import outcomes, yardsticks
from jaxrl.analysis.rice.relative import RelativePPO
from jaxrl.core import InputError
from jaxrl.core.checks import check_choice, check_count
from jaxrl.envs.rice import Protocol, Rice, save_calibration
from jaxrl.networks import GameMLP, Recurrent
from jaxrl.runs import Run, memory
from jaxrl.runs.devices import scalable
from jaxrl.runs.given import Given
from jaxrl.runs.settings import Unchosen, unchosen
from jaxrl.runs.trainer import Trainer
from jaxrl.workflows.rice import model, report
from jaxrl.workflows.training import (
    Job,
    NetworkConfig,
    PolicyWorkflow,
    TrainingConfig,
    check_unused,
    eval_key,
    train_key,
)

# Every setting is stated, so that a change in a learner's general defaults changes nothing here.
_PPO = scalable(
    PPO(
        total_steps=20_000,
        num_envs=4,
        num_steps=None,
        num_epochs=1,
        num_minibatches=2,
        learning_rate=5e-3,
        learning_rate_decay=1.0,
        gamma=1.0,
        lam=0.98,
        clip=0.2,
        value_clip=None,
        value_coef=0.5,
        entropy_coef=0.0,
        max_grad_norm=0.5,
        truncation="bootstrap",
        standardize_advantages="rollout",
        normalize_observations=False,
        normalize_returns="popart",
        unit_free=None,
    )
)
_GRADIENT = GradientLearner(
    total_steps=8_000,
    num_envs=1,
    num_steps=None,
    learning_rate=0.02,
    gamma=1.0,
    noise=0.01,
    max_grad_norm=1.0,
    normalize_observations=False,
)
_ABSENT_BEFORE = "relative_reward", "ordinal"  # a run that does not record these had neither
_COMPACT = unchosen("compact")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig(model.ModelConfig, TrainingConfig):
    """Train all regions of RICE-N, and measure how far they are from an equilibrium.

    Attributes:
        learner: PPO, or gradients through the env, which turns continuous on. Each has flags of
            its own: see --learner gradient --help. From Python they are in `ppo` and `gradient`.
        negotiation: Let regions agree on mitigation floors before each period, bilaterally unless
            a protocol is given.
        levels: Choices for each rate.
        continuous: Choose any rates from 0 to 1, not levels.
        observation: Compact has a few features, all of order 1. Split has the original's, with the
            shared ones stored once for speed. By default compact, or split for your own network.
        relative_reward: PPO learns from rewards less those of business as usual.
        ordinal: The policy gives a centre and a width for each rate, not a score for each level.
        policy_per_region: Each region has a network of its own.
        central_critic: PPO's critic sees all regions' observations.
    """

    learner: Literal["ppo", "gradient"] = "ppo"
    negotiation: bool = False
    levels: int = 10
    continuous: bool = False
    observation: Literal["split", "original", "compact"] = _COMPACT
    relative_reward: bool = True
    ordinal: bool = True
    policy_per_region: bool = False
    central_critic: bool = False
    ppo: PPO = _PPO
    gradient: tyro.conf.Suppress[GradientLearner] = _GRADIENT
    network: NetworkConfig = NetworkConfig(hidden=(32, 32))


@dataclasses.dataclass(frozen=True, kw_only=True)
class _GradientFlags(TrainConfig):
    """Train all regions of RICE-N by gradients through the env.

    The learners have flags of the same names, so the command line shows one learner's at a time.
    """

    ppo: tyro.conf.Suppress[PPO] = _PPO
    gradient: GradientLearner = _GRADIENT


def train(
    config: TrainConfig, network: nn.Module | None = None, *, protocol: Protocol | None = None
) -> Run:
    """Train, evaluate and fill a run folder. The other two take the place of those in `config`."""
    return WORKFLOW.start(config, network, env=protocol)


def learner_of(config: TrainConfig) -> Any:
    check_choice("learner", config.learner, ("ppo", "gradient"))
    if config.learner == "gradient":
        return config.gradient
    return RelativePPO(config.ppo) if config.relative_reward else config.ppo


def network_of(config: TrainConfig) -> nn.Module:
    sizes = config.network
    options = config.policy_per_region, config.central_critic, config.ordinal
    if not any(options[:2]) and (config.continuous or not config.ordinal):
        return sizes.build()
    if config.policy_per_region and sizes.memory != "none":
        raise InputError("policy_per_region takes no memory; use one or the other")
    if config.central_critic and (sizes.shared_trunk or config.learner == "gradient"):
        raise InputError("central_critic needs PPO with a critic of its own, so no shared_trunk")
    mlp = GameMLP(
        tuple(sizes.hidden), sizes.activation, sizes.shared_trunk, sizes.layer_norm, *options
    )
    return mlp if sizes.memory == "none" else Recurrent(sizes.memory, sizes.memory_size, mlp)


class _Workflow(model.ModelWorkflow[TrainConfig], PolicyWorkflow[TrainConfig]):
    command = "rice train"
    files = (model.CALIBRATION_FILE, *report.FILES)
    config_type = TrainConfig
    leading_settings: ClassVar[tuple[str, ...]] = ("init_from", "learner", "protocol")

    def defaults(self, **leading: str) -> TrainConfig:
        names_protocol = leading.pop("protocol", None) is not None
        check_choice("learner", leading.get("learner", "ppo"), ("ppo", "gradient"))
        config = super().defaults(**leading)
        if not names_protocol and config.protocol not in (None, *model.PROTOCOLS):
            raise InputError(
                f"{leading['init_from']} was trained under {config.protocol}; name that with "
                "--protocol too"
            )
        return _GradientFlags(**vars(config)) if config.learner == "gradient" else config

    def settle(self, config: TrainConfig, given: Given) -> tuple[TrainConfig, Given]:
        check_unused(config, TrainConfig, "ppo" if config.learner == "gradient" else "gradient")
        settled: dict[str, Any] = {
            "continuous": config.continuous or config.learner == "gradient",
            "observation": str(config.observation),
        }
        if given.network is not None and isinstance(config.observation, Unchosen):
            settled["observation"] = "split"
        return super().settle(TrainConfig(**vars(config) | settled), given)

    def config_of(self, run: Run) -> TrainConfig:
        absent: dict[str, Any] = {
            x: False for x in _ABSENT_BEFORE if x not in run.config["settings"]
        }
        return dataclasses.replace(super().config_of(run), **absent)

    def make_env(self, config: TrainConfig, run: Run | None, given: Given) -> Rice:
        options = "levels", "continuous", "negotiation", "observation"
        return model.make_env(config, run, given, **{x: getattr(config, x) for x in options})

    def plan(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        env = self.make_env(config, run, given)
        return Job(Trainer(env, learner_of(config), network_of(config), train_key(config)), env)

    def prepare(self, config: TrainConfig, run: Run | None, given: Given) -> Job:
        job = super().prepare(config, run, given)
        layers = getattr(job.trainer.network, "encoder", job.trainer.network)
        asked = {"per_player": config.policy_per_region, "central_critic": config.central_critic}
        if any(wanted and not getattr(layers, name, False) for name, wanted in asked.items()):
            raise InputError(
                "policy_per_region and central_critic build a new network, so they cannot change "
                "your own, or that of init_from"
            )
        return job

    def get_ready(self, config: TrainConfig, inputs: Job) -> None:
        check_count("eval_episodes", config.eval_episodes)
        memory.check_episodes(inputs.data, config.eval_episodes, keeps_states=True)
        super().get_ready(config, inputs)

    def save_data(self, job: Job, run: Run) -> None:
        save_calibration(job.data.calibration, run.path / model.CALIBRATION_FILE)

    def report(self, run: Run, config: TrainConfig, job: Job, state: Any) -> dict[str, Any]:
        env, key = job.data, eval_key(config)
        played = outcomes.compare(env, state.policy, key, config.eval_episodes)
        summary = report.write(run, env, played, yardsticks.measure(env, state.policy, key))
        returns = (played[name].scores.mean_return for name in ("trained", "random"))
        warn_unless_better(next(returns), next(returns), run.metrics)
        return summary | {"eval_episodes": config.eval_episodes}


WORKFLOW = _Workflow()
