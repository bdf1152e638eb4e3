"""What PGMORL carries between iterations, and reports. It lives on the host, in NumPy."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Float, Int, PRNGKeyArray

from jaxrl.algorithms.pgmorl.graph import Graph
from jaxrl.algorithms.ppo import Policy, PPOState
from jaxrl.core.moments import Moments
from jaxrl.core.pytree import Tree, is_key


class Learner(struct.PyTreeNode):
    """What a task inherits from the policy that it starts from."""

    policy: Policy
    return_moments: Moments
    optimizer_state: Any


class Pool(struct.PyTreeNode):
    """Policies with their evaluated returns and the weights that trained them, one per row.

    `node` is the place in the graph, or -1.
    """

    learners: Learner
    returns: Float[np.ndarray, "policies objectives"]
    weights: Float[np.ndarray, "policies objectives"]
    node: Int[np.ndarray, " policies"]

    def __len__(self) -> int:
        return len(self.returns)

    def without_optimizers(self) -> "Pool":
        return self.replace(learners=self.learners.replace(optimizer_state=None))


class Assignment(struct.PyTreeNode):
    """For each task: where it starts, its weights, and the predicted returns or NaN."""

    node: Int[np.ndarray, " tasks"]
    returns: Float[np.ndarray, "tasks objectives"]
    weights: Float[np.ndarray, "tasks objectives"]
    predicted: Float[np.ndarray, "tasks objectives"]


class PGMORLState(struct.PyTreeNode):
    """All that a run needs to go on. `PGMORL.front` gives its result.

    Attributes:
        tasks: The learners in training, with a leading task axis.
        assignment: What they are doing in this generation.
        archive: The non-dominated offspring, in lexicographic order of their returns.
        recent: Offspring that the archive has yet to take in.
        population: The policies that may be chosen for further training.
        pending: Offspring that join graph and population when the generation ends.
        offspring_returns: Of every task after every iteration so far.
        origin: `[objectives]`; empty until the warm-up ends, if it is chosen from the data.
        scale: `[objectives]`, the range of each in the warm-up, or 0 until that is known. The
            weights in the assignment and the graph are for returns divided by it. It is empty
            unless the PPO is unit-free.
    """

    tasks: PPOState
    assignment: Assignment
    archive: Pool
    recent: Pool
    population: Pool
    pending: Pool
    graph: Graph
    offspring_returns: Float[np.ndarray, "iterations tasks objectives"]
    origin: np.ndarray
    key: PRNGKeyArray
    scale: np.ndarray = struct.field(default_factory=lambda: np.zeros(0))

    @property
    def _units(self) -> np.ndarray:
        """What selection divides the returns by."""
        known = self.scale.size and self.scale.all()
        return self.scale if known else np.ones(self.offspring_returns.shape[-1])

    @property
    def iteration(self) -> int:
        """How many PPO updates each task has had."""
        return len(self.offspring_returns)


class PGMORLInfo(NamedTuple):
    """How things stand after an iteration.

    Attributes:
        generation: That of this iteration; the warm-up is 0.
        generation_ended: Whether new tasks were selected.
        env_steps: Taken in this iteration by all tasks, not counting evaluation.
        hypervolume: NaN while there is no origin.
        front_size: The points behind `hypervolume` and `sparsity`.
        prediction_error: At the end of a generation, the mean distance from the tasks' predicted
            returns to their actual ones. Otherwise NaN.
        diverged: How many tasks have non-finite parameters or returns.
        value_loss, entropy, approx_kl: As in `PPOInfo`; means over the other tasks.
    """

    generation: int
    generation_ended: bool
    env_steps: int
    hypervolume: float
    sparsity: float
    front_size: int
    population_size: int
    prediction_error: float
    diverged: int
    value_loss: float
    entropy: float
    approx_kl: float


def take(tree: Tree, rows: Any) -> Tree:
    """`leaf[rows]` of every leaf, on the host. With None, it adds a leading axis."""
    return jax.tree.map(lambda leaf: (leaf if is_key(leaf) else np.asarray(leaf))[rows], tree)


def join(*trees: Tree) -> Tree:
    return jax.tree.map(lambda *xs: (jnp if is_key(xs[0]) else np).concatenate(xs), *trees)


def emptied(tree: Tree) -> Tree:
    """`tree` with no rows. Its leaves may come from `jax.eval_shape`."""
    return jax.tree.map(lambda leaf: np.zeros((0, *leaf.shape[1:]), leaf.dtype), tree)


def learners_of(tasks: PPOState) -> Learner:
    return Learner(tasks.policy, tasks.return_moments, tasks.optimizer_state)
