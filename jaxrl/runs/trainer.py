"""The one trainer: any learner in any env, in phases, with validation, in a run folder."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray

from jaxrl.core import Env, InputError, sharding
from jaxrl.core.checks import check_count
from jaxrl.core.pytree import select, strongly_typed, traceable_method
from jaxrl.runs import checkpoints
from jaxrl.runs.chunks import Scanned
from jaxrl.runs.descriptions import describe, is_ours
from jaxrl.runs.folder import Row, Run
from jaxrl.runs.loop import Updates, run_updates
from jaxrl.runs.warm_start import VALUE_UNITS, WarmStart


class Phase(Protocol):
    """A stretch of training, such as imitation before self-play. `Scanned` is the usual kind."""

    num_updates: int

    def compile(self, state: Any, env: Env) -> list[str]:
        """Get ready for states of the shapes of `state`, and return the names of the metrics."""

    def advance(self, state: Any, first: int, count: int) -> Updates:
        """From one to `count` updates, from this phase's update `first`. It may use `state` up."""


class Validation(NamedTuple):
    """Measures of the policy, taken on the host between chunks.

    Attributes:
        updates: After which they are taken, counted from 1 over all phases.
        measure: From the policy and the update, to numbers by name.
        score: The name of the one that should rise.
        keep_best: Make the policy with the highest score the result, and not the last.
        members: If the state holds several policies, the name of each one's own score.
    """

    updates: Sequence[int]
    measure: Callable[[Any, int], Row]
    score: str
    keep_best: bool = False
    members: Sequence[str] = ()


class Best(struct.PyTreeNode):
    """The learner's state, and the policy that has scored highest, with its score and update."""

    learner: Any
    policy: Any
    score: Array
    update: Array


@dataclasses.dataclass
class Trainer:
    """Trains `learner` in `env`, from the start or from a run's newest checkpoint.

    Attributes:
        learner: A `jaxrl.algorithms.Learner`.
        network: For its `init`.
        phases: By default one, of the learner's own steps.
        labels: Columns that every row has, with their values where no phase gives one.
        shown: The columns on the progress bar.
        warm_start: A saved policy to start from.
    """

    env: Env
    learner: Any
    network: Any
    key: PRNGKeyArray
    phases: Sequence[Phase] = ()
    validation: Validation | None = None
    labels: Mapping[str, float] = dataclasses.field(default_factory=dict)
    shown: Sequence[str] = ("episode_return",)
    warm_start: WarmStart | None = None

    chunk_seconds: ClassVar[float | None] = None  # if not the loop's own

    @functools.cached_property
    def template(self) -> Any:
        """The shapes of the state. Tracing finds bad settings before anything is written."""
        return jax.eval_shape(self.start)

    @property
    def policy_template(self) -> Any:
        return self.template.policy

    def start(self) -> Any:
        state = self.learner.init(self.key, self.env, self.network)
        if not hasattr(state, "policy") or jax.tree_util.all_leaves([state]):
            raise InputError(
                f"{type(self.learner).__name__}.init must return a pytree with an attribute "
                f"policy, such as a NamedTuple or a flax.struct.PyTreeNode, not {type(state)}"
            )
        state = strongly_typed(self.warm_start.adopt(state) if self.warm_start else state)
        if not (self.validation and self.validation.keep_best):
            return state
        return Best(state, state.policy, jnp.asarray(-jnp.inf, float), jnp.zeros((), int))

    def compile(self) -> None:
        """Raises `InputError` if an update would not fit in the memory."""
        state = self.template.learner if isinstance(self.template, Best) else self.template
        self.phases = self.phases or [own_steps(self.learner, self.env)]
        names = [name for phase in self.phases for name in phase.compile(state, self.env)]
        steps = {"env_steps": 0} if "env_steps" in [*names, *self.labels] else {}
        self._blank = {"update": 0, **steps} | dict.fromkeys(names, math.nan) | {**self.labels}

    def train(self, run: Run, *, checkpoint_seconds: float, progress: bool) -> Any:
        """The last state, after `compile`. Its `policy` is the result."""
        state = run_updates(
            run,
            self.template,
            self._advance,
            sum(phase.num_updates for phase in self.phases),
            checkpoint_seconds=checkpoint_seconds,
            progress=progress,
            shown=self.shown,
            start=self.start,
            place=self.place,
            chunk_seconds=self.chunk_seconds,
        )
        if self.validation:
            _warn_if_still(run.metrics, self.validation.score)
        return self.local(state)

    def load_policy(self, run: Run) -> Any:
        return checkpoints.restore(run, self.template.policy, "policy")[1]

    def start_from(self, run: Run, its_trainer: "Trainer") -> WarmStart:
        """What this trainer takes over from an earlier `run`."""
        return WarmStart.of(run, its_trainer.load_policy(run), its_trainer.value_units(run))

    def value_units(self, run: Run) -> dict[str, Any]:
        """The saved statistics, if any, without which the policy's values mean nothing."""
        state = checkpoints.restore(run, self.template)[1]
        state = state.learner if isinstance(state, Best) else state
        units = {name: getattr(state, name) for name in VALUE_UNITS if hasattr(state, name)}
        return {name: x for name, x in units.items() if is_ours(describe(x))}

    def place(self, state: Any) -> Any:
        """`state` in buffers of its own, which a chunk may overwrite."""
        return sharding.placed(state, self._shard, copy=True)

    def local(self, tree: Any) -> Any:
        """`tree` as ordinary arrays, for measures and reports."""
        return sharding.gathered(tree) if self._shard else tree

    @property
    def _shard(self) -> bool:
        return bool(getattr(self.learner, "shard", False))

    def _advance(self, state: Any, earlier: Sequence[Row], count: int) -> Updates:
        done = first = len(earlier)
        for phase in self.phases:
            if first < phase.num_updates:
                break
            first -= phase.num_updates
        due = [n - done for n in (self.validation.updates if self.validation else ()) if n > done]
        count = min([count, phase.num_updates - first, *due])
        best = state if isinstance(state, Best) else None
        state, figures, finite = phase.advance(best.learner if best else state, first, count)

        rows, steps = [], earlier[-1].get("env_steps", 0) if earlier else 0
        for update, row in enumerate(figures, start=done + 1):
            steps += row.get("env_steps", 0)
            counts = {"env_steps": steps} if "env_steps" in self._blank else {}
            rows.append(self._blank | row | counts | {"update": update})
        if self.validation and finite and len(rows) in due:
            policy, update = self.local(state.policy), done + len(rows)
            rows[-1] |= self.validation.measure(policy, update)
            if best:
                names = self.validation.members or [self.validation.score]
                score = jnp.array([rows[-1][name] for name in names], float).reshape(
                    best.score.shape
                )
                new = Best(None, policy, score, jnp.full(score.shape, update, int))
                best = self.place(_better(new, self.local(best.replace(learner=None))))
        return Updates(best.replace(learner=state) if best and finite else state, rows, finite)


@jax.jit
def _better(new: Best, old: Best) -> Best:
    return select(new.score > old.score, new, old)


def own_steps(learner: Any, env: Env) -> Scanned:
    """The phase in which `learner` takes its own steps, to the end of its budget."""
    num_updates = learner.num_updates(env)
    check_count(f"{type(learner).__name__}.num_updates", num_updates, high=2**31 - 1)
    if isinstance(learner, tuple):  # a NamedTuple cannot mark its sizes as static
        step = Partial(_unnumbered, Partial(learner.step))  # type: ignore[attr-defined]
    else:
        step = Partial(_unnumbered, traceable_method(learner, "step"))
    return Scanned(step, num_updates, weights_of(learner, env), getattr(learner, "shard", False))


def weights_of(learner: Any, env: Env) -> Any:
    """The learner's weights for the env's objectives, if it has any."""
    weights = getattr(learner, "weights", None)
    return weights if np.shape(weights) == (env.num_objectives,) else None  # type: ignore[arg-type]


def _unnumbered(step: Partial, state: Any, env: Env, _: Array) -> tuple[Any, Any]:
    result = step(state, env)
    if not isinstance(result, tuple) or len(result) != 2 or hasattr(result, "policy"):
        raise InputError("a learner's step must return (state, info)")
    return result


def _warn_if_still(rows: Sequence[Row], name: str) -> None:
    scores = [row[name] for row in rows if math.isfinite(row[name])]
    if len(scores) > 2 and np.ptp(scores) <= 1e-6 * np.max(np.abs(scores)):
        warnings.warn(
            f"{name} stayed at {scores[0]:.4g} in all {len(scores)} validations, so the policy's "
            "likeliest actions never changed, or do not matter. Likely causes are a learning rate "
            "that is too low, too few steps, or a reward that no action affects",
            stacklevel=2,
        )
