"""What every command that learns a policy shares: its settings, and the one trainer."""

import abc
import dataclasses
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import flax.linen as nn
import jax

from jaxrl.algorithms import Policy, fingerprint
from jaxrl.algorithms.ppo import PPO
from jaxrl.core import Env, InputError
from jaxrl.networks import MLP, Recurrent
from jaxrl.runs import Run, provenance, warm_start
from jaxrl.runs import given as givens
from jaxrl.runs.given import Given
from jaxrl.runs.trainer import Trainer
from jaxrl.runs.warm_start import WarmStart
from jaxrl.workflows.commands import open_run
from jaxrl.workflows.workflow import ResumableConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """A built-in network.

    Attributes:
        hidden: The width of each dense layer.
        activation: The function after each dense layer.
        shared_trunk: Whether actor and critic share their layers.
        layer_norm: Normalise before each activation.
        memory: A recurrent cell after the dense layers.
        memory_size: The width of that cell.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation: Literal["tanh", "relu"] = "tanh"
    shared_trunk: bool = False
    layer_norm: bool = False
    memory: Literal["none", "gru", "lstm"] = "none"
    memory_size: int = 64

    def build(self) -> nn.Module:
        mlp = MLP(tuple(self.hidden), self.activation, self.shared_trunk, self.layer_norm)
        return mlp if self.memory == "none" else Recurrent(self.memory, self.memory_size, mlp)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicyConfig(ResumableConfig):
    """The settings of every command that learns a policy.

    Attributes:
        init_from: A run whose policy is the first one. On the command line, a run of the same
            command also gives the defaults of all other flags.
    """

    init_from: Path | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluatedConfig(PolicyConfig):
    """The settings of those that end by playing fresh episodes.

    Attributes:
        eval_episodes: Fresh episodes, with sampled actions, behind the final figures.
    """

    eval_episodes: int = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig(EvaluatedConfig):
    """The same, with PPO and a built-in network."""

    ppo: PPO = PPO()
    network: NetworkConfig = NetworkConfig()


Config = TypeVar("Config", bound=PolicyConfig)


class Job(NamedTuple):
    """What a command trains, with whatever else its report needs."""

    trainer: Trainer
    data: Any = None
    facts: dict[str, Any] | None = None


class PolicyWorkflow(Workflow[Config]):
    """A command that learns a policy. A subject says what to train and what to report."""

    leading_settings: ClassVar[tuple[str, ...]] = ("init_from",)

    @abc.abstractmethod
    def make_env(self, config: Config, run: Run | None, given: Given) -> Env:
        """The env, from the inputs that `run` holds or, for a new run, from the user's own."""

    @abc.abstractmethod
    def plan(self, config: Config, run: Run | None, given: Given) -> Job:
        """The trainer, with the built-in network."""

    @abc.abstractmethod
    def report(self, run: Run, config: Config, job: Job, state: Any) -> dict[str, Any]:
        """Evaluate, print and plot, and return the summary's entries."""

    def save_data(self, job: Job, run: Run) -> None:
        """Copy into the run what `plan` read from files."""

    def defaults(self, **leading: str) -> Config:
        source = leading.pop("init_from", None)
        if source is None or Run(Path(source)).config.get("command") != self.command:
            return super().defaults(**leading)
        run = Run(Path(source))
        earlier = provenance.located(self.config_of(run), run)
        if any(str(getattr(earlier, name)) != value for name, value in leading.items()):
            return super().defaults(**leading)
        return dataclasses.replace(earlier, out=None, init_from=None, progress=True)

    def prepare(self, config: Config, run: Run | None, given: Given) -> Job:
        job = self.plan(config, run, given)
        trainer = job.trainer
        if given.network is not None:
            trainer.network = given.network
        if config.init_from is not None:
            start = WarmStart.load(run) if run else self._warm_start(config, trainer, given)
            usual = getattr(config, "network", None) == getattr(self.config_type, "network", None)
            if given.network is None and usual:
                trainer.network = start.network() or trainer.network
            trainer.warm_start = start
        policy = trainer.policy_template
        if given.network is None or not isinstance(policy, Policy):
            return job
        found = fingerprint.fingerprint(policy, trainer.env)
        if run and not fingerprint.matches(run.config.get("network_outputs", found), found):
            raise InputError(
                f"{run.path} was trained with another network: this "
                f"{type(given.network).__name__} has the same parameters, but computes something "
                "else from them. Check its activations"
            )
        return job._replace(facts={"network_outputs": found, **(job.facts or {})})

    def get_ready(self, config: Config, inputs: Job) -> None:
        inputs.trainer.compile()

    def save_inputs(self, inputs: Job, run: Run) -> None:
        self.save_data(inputs, run)
        if inputs.trainer.warm_start:
            inputs.trainer.warm_start.save(run)

    def facts(self, inputs: Job) -> dict[str, Any]:
        return inputs.facts or {}

    def load_env(self, run: Run, given: Given) -> Env:
        return self.make_env(self.config_of(run), run, self.recall(run, given, ("env",)))

    def load_policy(self, run: Run, given: Given) -> Any:
        return self.reopen(run, given).trainer.load_policy(run)

    def work(self, run: Run, config: Config, inputs: Job) -> dict[str, Any]:
        state = inputs.trainer.train(
            run, checkpoint_seconds=config.checkpoint_seconds, progress=config.progress
        )
        steps = {name: x for name, x in run.metrics[-1].items() if name == "env_steps"}
        return self.report(run, config, inputs, state) | steps

    @property
    def _files(self) -> tuple[str, ...]:
        return *super()._files, warm_start.FILE

    def _warm_start(self, config: Config, trainer: Trainer, given: Given) -> WarmStart:
        source, workflow = open_run(config.init_from or "")
        if not isinstance(workflow, PolicyWorkflow):
            raise InputError(f"{source.path} is from jaxrl {workflow.command}, and has no policy")
        # The earlier run's own env or learner is not asked for again. This run's stands in for it,
        # and may differ on purpose.
        own = {part for part, entry in source.config["given"].items() if not entry["built_in"]}
        parts = tuple(part for part in givens.PARTS if part not in own - {"network"})
        stand_ins = Given(trainer.env, trainer.learner, given.network)
        theirs = Given(**{part: getattr(stand_ins, part) for part in own})
        settings = provenance.located(workflow.config_of(source), source)
        job = workflow.prepare(settings, source, workflow.recall(source, theirs, parts))
        return trainer.start_from(source, job.trainer)


def check_unused(config: Any, defaults: type, unused: str) -> None:
    """Raise `InputError` if the settings of the learner that was not chosen have been changed."""
    if config.init_from is None and getattr(config, unused) != getattr(defaults, unused):
        raise InputError(f"the learner is {config.learner}, so {unused} would be ignored")


def train_key(config: PolicyConfig) -> jax.Array:
    return jax.random.split(jax.random.key(config.seed))[0]


def eval_key(config: PolicyConfig) -> jax.Array:
    return jax.random.split(jax.random.key(config.seed))[1]
