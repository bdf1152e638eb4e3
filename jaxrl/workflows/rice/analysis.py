"""What the commands share that study a model, or a trained policy in the model of its run."""

import dataclasses
import shutil
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from jaxrl.algorithms.ppo import Policy
from jaxrl.core.errors import InputError
from jaxrl.envs.rice import Rice, save_calibration
from jaxrl.runs import Run, checkpoints, warm_start
from jaxrl.runs import given as givens
from jaxrl.runs.given import Given
from jaxrl.workflows.rice import job, model
from jaxrl.workflows.workflow import ResumableConfig

_POLICY_FOLDER = "policy"
INPUT_FILES = (model.CALIBRATION_FILE, _POLICY_FOLDER)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AnalysisConfig(model.ModelConfig):
    """The settings that these commands share.

    Attributes:
        policy: A run folder of jaxrl rice train. The model is then that run's. If it has a protocol
            of your own, name that again.
    """

    policy: Path | None = None


class Subject(NamedTuple):
    """What is studied. Without a policy the env is continuous; with one, it is the policy's own."""

    env: Rice
    policy: Policy | None
    training: Run | None


Config = TypeVar("Config", bound=AnalysisConfig)


class Analysis(model.ModelWorkflow[Config]):
    """A command that keeps its own copy of the calibration and of any policy's run."""

    def prepare(self, config: Config, run: Run | None, given: Given) -> Subject:
        training = _training_run(config, run, given)
        policy = job.WORKFLOW.load_policy(training, given) if training else None
        return Subject(_env(config, run, training, given), policy, training)

    def save_inputs(self, inputs: Subject, run: Run) -> None:
        save_calibration(inputs.env.calibration, run.path / model.CALIBRATION_FILE)
        if inputs.training:
            source, copy = inputs.training.path, run.path / _POLICY_FOLDER
            newest = f"checkpoint/{checkpoints.saved_chunks(inputs.training)[-1]}"
            shutil.copytree(source / newest, copy / newest)
            kept = "config.json", model.CALIBRATION_FILE, givens.FILE, warm_start.FILE
            for name in (name for name in kept if (source / name).exists()):
                shutil.copy(source / name, copy)

    def load_env(self, run: Run, given: Given) -> Rice:
        config, given = self.config_of(run), self.recall(run, given, ("env",))
        return _env(config, run, _training_run(config, run, given), given)


def _env(config: AnalysisConfig, run: Run | None, training: Run | None, given: Given) -> Rice:
    if training:
        return cast(Rice, job.WORKFLOW.load_env(training, given))
    return model.make_env(config, run, given, continuous=True)


def _training_run(config: AnalysisConfig, run: Run | None, given: Given) -> Run | None:
    if config.policy is None:
        return None
    training = job.WORKFLOW.open(run.path / _POLICY_FOLDER if run else config.policy)
    free = {field.name for field in dataclasses.fields(ResumableConfig)}
    if given.env is not None and "env" in training.config["given"]:
        free.add("protocol")  # loading the policy checks that it is the run's own
    for field in dataclasses.fields(model.ModelConfig):
        if field.name not in free and getattr(config, field.name) != field.default:
            raise InputError(f"--policy brings its own model, so do not set {field.name} too")
    return training
