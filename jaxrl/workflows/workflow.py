"""What every command shares: the way from its settings to a finished run folder."""

import abc
import contextlib
import dataclasses
import errno
import json
import re
import time
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import flax.linen as nn

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.runs import Run, claims, folder, hosts, provenance, tensorboard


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


Config = TypeVar("Config", bound=RunConfig)


class Workflow(abc.ABC, Generic[Config]):
    """A command. A subject says how to read its inputs, and what to do with them."""

    command: ClassVar[str]
    files: ClassVar[tuple[str, ...]]  # what it adds to the run folder
    config_type: type[Config]
    leading_settings: ClassVar[tuple[str, ...]] = ()  # texts on which other defaults depend

    @abc.abstractmethod
    def prepare(self, config: Config, run: Run | None, network: nn.Module | None) -> Any:
        """The checked inputs: those that `run` holds or, for a new run, the user's own.

        Nothing has been written yet, so this is where to raise `InputError`. `network` is the
        user's own module, if any.
        """

    @abc.abstractmethod
    def work(self, run: Run, config: Config, inputs: Any) -> dict[str, Any]:
        """Do the job or what is left of it, print and plot, and return the summary's entries."""

    def folder_name(self, config: Config) -> str:
        return self.command.split()[0]

    def save_inputs(self, inputs: Any, run: Run) -> None:
        """Copy into the run what `prepare` read from files, which may later change."""

    def facts(self, inputs: Any) -> dict[str, Any]:
        """What `config.json` should say of the inputs, beside the settings."""
        return {}

    def load_env(self, run: Run) -> Any:
        raise InputError(f"{run.path} is from jaxrl {self.command}, which has no env")

    def load_policy(self, run: Run, network: nn.Module | None) -> Any:
        raise InputError(f"{run.path} is from jaxrl {self.command}, which trains no policy")

    def start(self, config: Config, network: nn.Module | None = None) -> Run:
        started = time.monotonic()
        with hosts.together() as scratch:
            check_count("seed", config.seed, low=0, high=2**32 - 1)
            if config.tensorboard:
                tensorboard.load_library()
            inputs = self.prepare(config, None, network)
            name = re.sub(r"[^\w-]", "_", self.folder_name(config))
            run = claims.vacant_folder(scratch or config.out, name, self.files)
            with claims.locked(run), _saying_how_to_go_on(run):
                self._begin(run, config, inputs, network)
                self._finish(run, config, inputs, started)
        return hosts.first_run(run)

    def resume(self, run: Run, network: nn.Module | None) -> Run:
        started = time.monotonic()
        with claims.locked(run), _saying_how_to_go_on(run):
            if not run.finished:  # by the process that held the lock
                provenance.check(run)
                self._finish(run, self.config_of(run), self.reopen(run, network), started)
        return run

    def reopen(self, run: Run, network: nn.Module | None) -> Any:
        """What `prepare` gives for an earlier run."""
        if network is None and (custom := run.config["custom_network"]):
            raise InputError(
                f"{run.path} was trained with a network of class {custom}; "
                "from Python, pass the same module as network="
            )
        return self.prepare(provenance.located(self.config_of(run), run), run, network)

    def config_of(self, run: Run) -> Config:
        try:
            return _from_json(self.config_type, run.config["settings"])
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"{run.path / 'config.json'} is damaged or from a newer jaxrl: {error}"
            ) from None

    def _begin(self, run: Run, config: Config, inputs: Any, network: nn.Module | None) -> None:
        with claims.starting(run, self.files):
            self.save_inputs(inputs, run)
            facts = self.facts(inputs) | {
                "custom_network": None if network is None else type(network).__name__,
                "inputs": provenance.record(config, run, self.files),
            }
            folder.write_config(run, self.command, dataclasses.asdict(config), **facts)

    def _finish(self, run: Run, config: Config, inputs: Any, started: float) -> None:
        hosts.meet(json.dumps(run.config["settings"] | {"out": None, "progress": None}))
        with tensorboard.mirroring(run) if config.tensorboard else contextlib.nullcontext():
            summary = self.work(run, config, inputs)
        folder.write_summary(run, summary | {"seconds": round(time.monotonic() - started, 1)})
        print(f"Saved in {run.path}")


@contextlib.contextmanager
def _saying_how_to_go_on(run: Run) -> Iterator[None]:
    def advice() -> str:
        if not hosts.is_first():
            return "do as process 0 says"
        begun = (run.path / "config.json").exists()
        return f"go on with: {folder.resume_command(run)}" if begun else "repeat the command"

    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped; {advice()}") from None
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = f"Make room for {run.path}" if full else "Mend the cause"
        error.add_note(f"Nothing that was saved is lost. {remedy}, then {advice()}")
        raise


def _from_json(kind: Any, value: Any) -> Any:
    """The inverse of `dataclasses.asdict` and JSON, except that paths stay text."""
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _from_json(hints.get(name), item) for name, item in value.items()})
    return tuple(value) if isinstance(value, list) else value
