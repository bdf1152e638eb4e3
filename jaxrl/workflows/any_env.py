"""Commands that take any env: ours or the user's, by name or as an object."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from jaxrl import envs
from jaxrl.core import Env, InputError, references
from jaxrl.core.env import check_static
from jaxrl.envs import registry
from jaxrl.runs import Run
from jaxrl.runs import given as givens
from jaxrl.runs.given import Given
from jaxrl.workflows.training import PolicyConfig, PolicyWorkflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvConfig(PolicyConfig):
    """Which env to learn in.

    Attributes:
        env: A name from jaxrl.available(), or your own as file.py:Class or module:name.
        env_options: Options for jaxrl.make, as pairs of name and value.
    """

    env: str = "cartpole"
    env_options: dict[str, int | float | bool | str] = dataclasses.field(default_factory=dict)


Config = TypeVar("Config", bound=EnvConfig)


def make_env(name: str, options: Mapping[str, Any]) -> Env:
    """An env by name, with options that `config.json` can hold."""
    for option, value in options.items():
        if not isinstance(value, int | float | str | None):
            raise InputError(
                f"env_options[{option!r}] must be a number, text or a switch, to be saved; "
                "for more, pass the env itself to jaxrl.train"
            )
    return envs.make(name, **options)


def short_name(env: str) -> str:
    return env.rpartition(":")[2]


class EnvWorkflow(PolicyWorkflow[Config]):
    """Only the user's word imports an env: a run folder can name a built-in one, and no other."""

    leading_settings: ClassVar[tuple[str, ...]] = ("init_from", "env")

    def folder_name(self, config: Config) -> str:
        return f"{super().folder_name(config)}-{short_name(config.env)}"

    def defaults(self, **leading: str) -> Config:
        config = super().defaults(**leading)
        if "env" not in leading and not registry.is_built_in(config.env):
            raise InputError(
                f"{leading['init_from']} was trained in {config.env}; name that with --env too"
            )
        return config

    def settle(self, config: Config, given: Given) -> tuple[Config, Given]:
        if given.env is not None:
            check_static(given.env)
            named = dataclasses.replace(config, env=type(given.env).__name__)
            env = _resolved(given.env)
            return named, given._replace(env=env, reference=_reference(env))
        env = make_env(config.env, config.env_options)
        if registry.is_built_in(config.env):
            options = config.env_options | env._resolved_options()
            return dataclasses.replace(config, env_options=options), given
        reference: str | None = references.absolute(config.env)
        if registry.is_registered(config.env):
            reference = _reference(env)
        return config, given._replace(env=_resolved(env), reference=reference)

    def recall(self, run: Run, given: Given, parts: tuple[str, ...] = givens.PARTS) -> Given:
        if "env" not in parts:
            return super().recall(run, given, parts)
        config, entry = self.config_of(run), run.config["given"].get("env")
        env = given.env
        if env is None and registry.is_registered(config.env):
            env = config.env
        if isinstance(env, str):
            # A class takes the fields that were recorded, whichever way they were set.
            fields = entry and givens.plain_fields(entry, registry.find(env))
            env = make_env(env, config.env_options) if fields is None else envs.make(env, **fields)
        if env is not None:
            check_static(env)
            earlier = run.config.get("resolved", {}) | config.env_options
            env = _resolved(env, entry["is"].get("fields", {}) if entry else earlier)
        if entry is None and registry.is_built_in(config.env):
            if env is not None:
                own = givens.describe(make_env(config.env, config.env_options))
                givens.check_same(run, "env", own, env)
        elif entry is None and env is None:
            raise InputError(
                f"{run.path} was trained in {config.env!r}, which is not built in. Name it again "
                "with --env file.py:Class, or from Python with env= or jaxrl.register"
            )
        return super().recall(run, given._replace(env=env), parts)

    def make_env(self, config: Config, run: Run | None, given: Given) -> Env:
        return make_env(config.env, config.env_options) if given.env is None else given.env


def _reference(env: Env) -> str | None:
    """What `--env` needs to make it again. An adapter's class alone is not enough."""
    return None if type(env).__module__.startswith("jaxrl.adapters") else references.of(type(env))


def _resolved(env: Env, recorded: Mapping[str, Any] | None = None) -> Env:
    """`env` with what it leaves to the machine decided: as it was `recorded`, or else as here."""
    options = {name: (recorded or {}).get(name, x) for name, x in env._resolved_options().items()}
    return env.replace(**options) if options else env
