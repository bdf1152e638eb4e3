"""What an algorithm must have for `jaxrl.train` to run it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.core import Env, InputError
from jaxrl.core.checks import check_number
from jaxrl.core.compiling import SOONER, jit_with, trains_briefly

OptimizerFactory = Callable[[Any], optax.GradientTransformation]

# Python users may pass None for the default. At run time the type is bool, so that the command line
# offers an on-off flag.
if TYPE_CHECKING:
    Switch = bool | None
else:
    Switch = bool


@runtime_checkable
class Learner(Protocol):
    """An algorithm that improves a policy, one pure update at a time.

    Its state is any pytree of arrays with an attribute `policy`, and holds all that changes, the
    random key included. The policy is a `Policy`, or a pytree that maps
    `(observation, mask, key)` to an action when it is called or in its method `act`.
    """

    def init(self, key: PRNGKeyArray, env: Env, network: nn.Module | None) -> Any:
        """The first state. `network` is None unless the user gave one."""

    def step(self, state: Any, env: Env) -> tuple[Any, Any]:
        """The state after one update, and a dict or dataclass of numbers for `metrics.csv`.

        Three names have a meaning there. `env_steps` is summed over the updates, `episode_return`
        is shown and plotted, and a `loss` that is not finite stops the run.
        """

    def num_updates(self, env: Env) -> int:
        """How many times `step` is called."""


def all_updates(learner: Any, state: Any, env: Env) -> tuple[Any, Any]:
    """The state after the learner's whole budget, and its infos with a leading `[updates]`."""
    return (_scan_sooner if trains_briefly(env, state.policy) else _scan)(learner, state, env)


@jax.jit
def _scan(learner: Learner, state: Any, env: Env) -> tuple[Any, Any]:
    return jax.lax.scan(lambda s, _: learner.step(s, env), state, length=learner.num_updates(env))


_scan_sooner = jit_with(SOONER, _scan)


def adam(learning_rate: ArrayLike) -> optax.GradientTransformation:
    # On one flat vector, a step is a few operations rather than a few for every layer.
    return optax.flatten(optax.adam(learning_rate, eps=1e-5))


def clip_gradient(grads: Any, max_norm: ArrayLike) -> tuple[Any, Array]:
    """`grads` scaled down to `max_norm`, and the norm that they had."""
    norm = jnp.linalg.norm(ravel_pytree(grads)[0])
    return optax.tree.scale(jnp.minimum(1, max_norm / (norm + 1e-6)), grads), norm


def objective_weights(learner: Any, num_objectives: int) -> Array:
    """What turns a vector `[objectives]` into the one number that is maximised and reported."""
    equal = jnp.full(num_objectives, 1 / num_objectives)
    return equal if learner.weights is None else jnp.asarray(learner.weights, float)


def check_weights(weights: Any, env: Env) -> None:
    if weights is None:
        return
    if jnp.asarray(weights).shape != (env.num_objectives,):
        raise InputError(f"weights needs {env.num_objectives} numbers, one per objective")
    check_number("each of weights", weights, low=-jnp.inf)


def normalizes(learner: Any, trunk: nn.Module, by_default: bool) -> bool:
    """The learner's `normalize_observations`. For None, the network may have a say."""
    if learner.normalize_observations is not None:
        return learner.normalize_observations
    return getattr(trunk, "required_settings", {}).get("normalize_observations", by_default)


def check_parts(learner: Any, trunk: nn.Module, optimizer: OptimizerFactory) -> None:
    """Raise `InputError` for an optimiser or a network that `learner` cannot use."""
    name = type(learner).__name__
    if isinstance(optimizer, optax.GradientTransformation):
        raise InputError(
            f"optimizer must be a function of the learning rate, which {name} decays: "
            "pass optax.adam, or lambda rate: optax.adam(rate, b1=0.8)"
        )
    for setting, value in getattr(trunk, "required_settings", {}).items():
        if getattr(learner, setting) != value:
            raise InputError(f"{type(trunk).__name__} needs {name}'s {setting}={value}")
