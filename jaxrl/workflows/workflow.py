"""What every command shares: the way from its settings to a finished run folder."""

import abc
import contextlib
import dataclasses
import json
import os
import re
import time
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import flax.linen as nn

from jaxrl.core.checks import check_number, check_seed
from jaxrl.core.errors import InputError
from jaxrl.runs import (
    Run,
    claims,
    devices,
    failures,
    folder,
    hosts,
    provenance,
    settings,
    tensorboard,
)
from jaxrl.runs import given as givens
from jaxrl.runs.given import Given


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The settings that every command has.

    Attributes:
        seed: The source of all chance.
        out: The run folder; by default a new one under runs/.
        progress: Show a progress bar.
        tensorboard: Copy any metrics.csv to tensorboard/ in the run folder, as it grows.
    """

    seed: int = 0
    out: Path | None = None
    progress: bool = True
    tensorboard: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class ResumableConfig(RunConfig):
    """The settings of every command that can go on where it stopped.

    Attributes:
        checkpoint_seconds: The time between checkpoints.
    """

    checkpoint_seconds: float = 15.0


Config = TypeVar("Config", bound=RunConfig)


class Workflow(abc.ABC, Generic[Config]):
    """A command. A subject says how to read its inputs, and what to do with them."""

    command: ClassVar[str]
    folder: ClassVar[str] = ""  # how a new one under runs/ is named, if not by the subject
    files: ClassVar[tuple[str, ...]]  # what it adds to the run folder
    config_type: type[Config]
    leading_settings: ClassVar[tuple[str, ...]] = ()  # texts on which other defaults depend

    @abc.abstractmethod
    def prepare(self, config: Config, run: Run | None, given: Given) -> Any:
        """The checked inputs: those that `run` holds or, for a new run, the user's own.

        Nothing has been written yet, so this is where to raise `InputError`.
        """

    @abc.abstractmethod
    def work(self, run: Run, config: Config, inputs: Any) -> dict[str, Any]:
        """Do the job or what is left of it, print and plot, and return the summary's entries."""

    def defaults(self, **leading: str) -> Config:
        """What the command line starts from, if there are `leading_settings`."""
        return self.config_type(**leading)  # type: ignore[arg-type]

    def settle(self, config: Config, given: Given) -> tuple[Config, Given]:
        """A new run's settings and objects, with all that they leave open decided."""
        return config, given

    def get_ready(self, config: Config, inputs: Any) -> None:
        """Compile, and raise `InputError` if the work would not fit in the memory."""

    def folder_name(self, config: Config) -> str:
        return self.folder or self.command.split()[0]

    def save_inputs(self, inputs: Any, run: Run) -> None:
        """Copy into the run what `prepare` read from files, which may later change."""

    def facts(self, inputs: Any) -> dict[str, Any]:
        """What `config.json` should say of the inputs, beside the settings."""
        return {}

    def load_env(self, run: Run, given: Given) -> Any:
        raise InputError(f"{run.path} is from jaxrl {self.command}, which has no env")

    def load_policy(self, run: Run, given: Given) -> Any:
        raise InputError(f"{run.path} is from jaxrl {self.command}, which trains no policy")

    def start(self, config: Config, network: nn.Module | None = None, **own: Any) -> Run:
        """Do a new run. `own` may hold the user's `env` and `learner`."""
        started = time.monotonic()
        with hosts.together() as scratch, failures.explained():
            check_seed(config.seed)
            check_number("checkpoint_seconds", getattr(config, "checkpoint_seconds", 0))
            if config.tensorboard:
                tensorboard.load_library()
            config, given = self.settle(config, Given(network=network, **own))
            config = devices.sized(config)
            inputs = self.prepare(config, None, given)
            claims.check_vacant(scratch or config.out, self._files)
            self.get_ready(config, inputs)
            name = re.sub(r"[^\w-]", "_", self.folder_name(config))
            run = claims.vacant_folder(scratch or config.out, name, self._files)
            with failures.saying_how_to_go_on(run), claims.locked(run):
                self._begin(run, config, inputs, given)
                self._finish(run, config, inputs, started)
        return hosts.first_run(run)

    def resume(self, run: Run, given: Given) -> Run:
        started = time.monotonic()
        with failures.explained(), failures.saying_how_to_go_on(run), claims.locked(run):
            if not run.finished:  # by the process that held the lock
                provenance.check(run)
                config, inputs = self.config_of(run), self.reopen(run, given)
                self.get_ready(config, inputs)
                self._finish(run, config, inputs, started)
        return run

    def open(self, folder: str | os.PathLike[str]) -> Run:
        """Raises `InputError` unless `folder` is a run of this command."""
        run = Run(Path(folder))
        if (command := run.config.get("command")) != self.command:
            raise InputError(f"{run.path} is not a run of jaxrl {self.command}, but of {command}")
        return run

    def reopen(self, run: Run, given: Given) -> Any:
        """What `prepare` gives for an earlier run."""
        config = provenance.located(self.config_of(run), run)
        return self.prepare(config, run, self.recall(run, given))

    def recall(self, run: Run, given: Given, parts: tuple[str, ...] = givens.PARTS) -> Given:
        """The objects that `run` was given. Raises `InputError` if one is missing or differs."""
        return givens.recall(run, given, parts)

    def config_of(self, run: Run) -> Config:
        return settings.read(run, self.config_type)

    @property
    def _files(self) -> tuple[str, ...]:
        return *self.files, givens.FILE

    def _begin(self, run: Run, config: Config, inputs: Any, given: Given) -> None:
        with claims.starting(run, self._files):
            self.save_inputs(inputs, run)
            facts = devices.facts() | self.facts(inputs) | givens.record(run, given)
            facts["inputs"] = provenance.record(config, run, self._files)
            folder.write_config(run, self.command, settings.to_json(config), **facts)

    def _finish(self, run: Run, config: Config, inputs: Any, started: float) -> None:
        hosts.meet(json.dumps(run.config["settings"] | {"out": None, "progress": None}))
        with tensorboard.mirroring(run) if config.tensorboard else contextlib.nullcontext():
            summary = self.work(run, config, inputs)
        folder.write_summary(run, summary | {"seconds": round(time.monotonic() - started, 1)})
        print(f"Saved in {run.path}")
