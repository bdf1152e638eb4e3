"""PGMORL's hyperparameters, and the functions that users call."""

import math
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax import struct
from jaxtyping import PRNGKeyArray

from jaxrl.algorithms.learner import OptimizerFactory, adam
from jaxrl.algorithms.pgmorl import bookkeeping, pareto
from jaxrl.algorithms.pgmorl.front import Front
from jaxrl.algorithms.pgmorl.selection import METHODS, Method
from jaxrl.algorithms.pgmorl.state import PGMORLInfo, PGMORLState, join, take
from jaxrl.algorithms.pgmorl.tasks import Evaluation, Offspring, Stretch, in_groups, train_tasks
from jaxrl.algorithms.ppo import PPO, PPOState
from jaxrl.core import Box, Env
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.simplex import Weights, grid_size, weight_grid

# By the number of objectives. The cost of an exact hypervolume grows steeply with both.
_ARCHIVE_LIMITS = {2: 1000, 3: 1000, 4: 500, 5: 200, 6: 100, 7: 60, 8: 40}
_MAX_GRID = 10_000
_LONGEST_STRETCH = 16  # iterations in one compiled call; each keeps a copy of every task's policy
_POLISHING_STRIDE = 8  # iterations, after which polishing restarts the tasks from the front
_POLISHING_RATE = 0.003  # as a share of the learning rate


def _static(default: Any) -> Any:
    return struct.field(pytree_node=False, default=default)


class PGMORL(struct.PyTreeNode):
    """Prediction-guided multi-objective RL (Xu et al., 2020), which trains a front of policies.

    A *task* is a policy that PPO trains for one weighting of the objectives, and each update of it
    gives an *offspring*. The *archive* keeps the offspring that no other dominates. The
    *population* keeps those from which later tasks may start, which are its *members*.

    After a warm-up with a grid of weights, each generation fits a curve for every member and
    objective, from the objective's weight w to the change of its return. It then picks tasks one by
    one, each time the one whose predicted returns most improve the front:

        change(w) = amplitude tanh(slope (w - center) / 2) + level
        quality = hypervolume - sparsity_weight sparsity

    Its loop runs on the host, so do not `jit` it.

    Attributes:
        ppo: Trains each task. Its `total_steps` is the budget of one task, and its `shard` divides
            the tasks among all devices.
        selection: How each generation's tasks are chosen.
        warmup_iterations: PPO updates before the first selection.
        generation_iterations: PPO updates between selections.
        weight_step: Of the warm-up weights, one per task. None is 0.2 for two objectives, 0.25
            for three and 0.5 for more.
        min_weight: Where the warm-up weights start, and the least that random selection draws.
        max_weight: Where they end, and the most that it draws or that "gaps" and "volume" give the
            first objective.
        origin: Returns below it are dropped, and hypervolume is measured from it. None takes the
            env's reference point or, if it has none, chooses one after the warm-up.
        num_buffers: Sectors of the population for two objectives, or grid values per axis for
            more. None is 100 sectors, or up to 210 directions.
        buffer_size: The policies kept in each direction, which are the furthest from the origin.
        num_candidates: The weights tried for each member, within 45° of its last ones.
        sparsity_weight: What a unit of sparsity costs in hypervolume, when choosing tasks. Like
            the next two it is in units of return, and None suits it to the objectives' ranges in
            the warm-up. With a PPO that is not unit-free, None is the paper's 1, 500 and 20.
        max_change: The most that each of a prediction's two terms can be.
        outlier_scale: The misfit beyond which a sample counts for less.
        max_archive_size: Beyond it the most crowded policies go. None is 1,000 for up to three
            objectives, and 500, 200, 100, 60 and 40 for four to eight.
        eval_episodes: Behind each offspring's returns: the same ones every time, played with the
            likeliest actions.
        eval_discount: The discount per step in those returns.
        discrete_entropy: Added to a unit-free PPO's `entropy_coef` if the actions are discrete,
            since a policy that is sure of its choice cannot follow new weights.
        restart_episodes: Begin each generation with fresh episodes, as published. Otherwise a
            task's new policy takes over the episodes under way. That suits rollouts which are much
            shorter than an episode, since each update then sees every stage of one.
        mending_share: With "gaps" or "volume", this last share of the generations aims only at the
            front's holes, and does not try to widen the front or push it outward.
        polishing_share: This last share of the iterations is one generation, in which the tasks
            keep restarting from the front's own policies beside its widest gaps. They learn at
            0.3% of `ppo.learning_rate`. It never shortens the warm-up.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms.pgmorl import PGMORL
        >>> env = jaxrl.make("deep-sea-treasure")
        >>> ppo = PGMORL.ppo.replace(total_steps=10_000)
        >>> algorithm = PGMORL(ppo=ppo, warmup_iterations=6, eval_episodes=1)
        >>> state, history = algorithm.train(jax.random.key(0), env)
        >>> front = algorithm.front(state)
        >>> treasure, time = front.returns[front.best([0, 1])]  # for a user who only minds time
        >>> print(f"{treasure:.1f} in {-time:.0f} step")
        0.7 in 1 step
    """

    ppo: PPO = PPO(
        total_steps=400_000,
        num_envs=16,
        num_steps=64,
        learning_rate=3e-3,
        normalize_observations=True,
        initial_deviation=1.0,  # the warm-up must find every kind of behaviour on the front
    )
    selection: Method = _static("prediction-guided")
    warmup_iterations: int = _static(60)
    generation_iterations: int = _static(10)
    weight_step: float | None = _static(None)
    min_weight: float = 0.0
    max_weight: float = 1.0
    origin: tuple[float, ...] | None = None
    num_buffers: int | None = _static(None)
    buffer_size: int = _static(2)
    num_candidates: int = _static(7)
    sparsity_weight: float | None = None
    max_change: float | None = None
    outlier_scale: float | None = None
    max_archive_size: int | None = _static(None)
    eval_episodes: int = _static(16)
    eval_discount: float = 1.0
    discrete_entropy: float = 0.5
    restart_episodes: bool = True
    mending_share: float = 0.0
    polishing_share: float = 0.0

    def init(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> PGMORLState:
        """One new learner per warm-up weight. The arguments are those of `PPO.init`."""
        return self._begin(env, *self._new_tasks(key, env, network, optimizer))

    def update(self, state: PGMORLState, env: Env) -> tuple[PGMORLState, PGMORLInfo]:
        """One iteration: train and evaluate every task, and select anew if a generation ends."""
        if state.iteration >= (total := self.num_updates(env)):
            raise InputError(f"all {total} iterations that ppo.total_steps pays for are done")
        spare = take(state.tasks, np.arange(len(state.assignment.node)))  # the caller keeps its own
        return next(self._iterations(state.replace(tasks=spare), env, 1))

    def train(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> tuple[PGMORLState, list[PGMORLInfo]]:
        """A whole run: the last state, and the record of each iteration."""
        state = self.init(key, env, network, optimizer)
        history: list[PGMORLInfo] = []
        while state.iteration < self.num_updates(env):
            states, infos = zip(*self._iterations(state, env, _LONGEST_STRETCH), strict=True)
            state = states[-1]
            history += infos
        return state, history

    def front(self, state: PGMORLState) -> Front:
        """The best policies so far."""
        archive = bookkeeping.updated_archive(self, state)
        policies = archive.learners.policy.replace(greedy=True)
        return Front(archive.returns, archive.weights, policies, state.origin)

    def num_updates(self, env: Env) -> int:
        """How many iterations a run has."""
        return self.ppo.num_updates(env)

    def warmup_weights(self, num_objectives: int) -> Weights:
        """`[tasks, objectives]`. Every generation has as many tasks as the warm-up."""
        step = self._grid_step(num_objectives)
        return weight_grid(num_objectives, step, self.min_weight, self.max_weight)

    def _grid_step(self, num_objectives: int) -> float:
        return self.weight_step or {2: 0.2, 3: 0.25}.get(num_objectives, 0.5)

    def _archive_limit(self, num_objectives: int) -> int:
        return self.max_archive_size or _ARCHIVE_LIMITS[num_objectives]

    def _generation_of(self, iteration: int, total: int) -> tuple[int, int, int]:
        """The generation that an iteration is in, with its first iteration and the next one's."""
        later, length = iteration - self.warmup_iterations, self.generation_iterations
        if later < 0:
            return 0, 0, min(self.warmup_iterations, total)
        if iteration >= (last := self._polishing_start(total)):
            return 1 + math.ceil((last - self.warmup_iterations) / length), last, total
        start = iteration - later % length
        return 1 + later // length, start, min(start + length, last)

    def _polishing_start(self, total: int) -> int:
        return min(max(round(total * (1 - self.polishing_share)), self.warmup_iterations), total)

    def _stride(self, iteration: int, total: int) -> int:
        """How many iterations a task runs before the archive takes in its offspring."""
        if iteration < self._polishing_start(total):
            return self.generation_iterations
        return min(self.generation_iterations, _POLISHING_STRIDE)

    def _new_tasks(
        self, key: PRNGKeyArray, env: Env, network: nn.Module | None, optimizer: OptimizerFactory
    ) -> tuple[PPOState, PRNGKeyArray]:
        self._validate(env)
        key, *keys = jax.random.split(key, 1 + len(self.warmup_weights(env.num_objectives)))
        return join(*(take(self.ppo.init(k, env, network, optimizer), None) for k in keys)), key

    def _begin(self, env: Env, tasks: PPOState, key: PRNGKeyArray) -> PGMORLState:
        state, untrained = bookkeeping.blank_state(tasks, env.num_objectives, key), tasks.policy
        if (origin := env.reference_point if self.origin is None else self.origin) is not None:
            state = state.replace(origin=np.asarray(origin, float))
        if self.ppo._is_unit_free:
            state = state.replace(scale=np.zeros(env.num_objectives))
        else:
            # A normaliser that has seen only first observations may have no variance to go by.
            neutral = tuple(
                x and x.replace(mean=np.zeros_like(x.mean), variance=np.ones_like(x.variance))
                for x in untrained.observation_moments
            )
            untrained = untrained.replace(observation_moments=neutral)
        returns = in_groups(self._evaluation(env, key), untrained).astype(float)
        return bookkeeping.with_roots(state, self.warmup_weights(env.num_objectives), returns)

    def _iterations(
        self, state: PGMORLState, env: Env, at_most: int
    ) -> Iterator[tuple[PGMORLState, PGMORLInfo]]:
        """The state and the record after each iteration of one compiled call.

        The call stops early where the archive is next due to take in offspring. It may overwrite
        `state.tasks`, and only the last state that it yields can be trained further.
        """
        total, first = self.num_updates(env), state.iteration
        _, start, end = self._generation_of(first, total)
        room, stride = min(self.generation_iterations, _LONGEST_STRETCH), self._stride(first, total)
        count = min(at_most, room, end - first, stride - (first - start) % stride)
        ppo, evaluation = self.ppo.replace(shard=False), self._evaluation(env, state.key)
        if ppo._is_unit_free and not isinstance(env.action_space, Box):
            ppo = ppo.replace(entropy_coef=ppo.entropy_coef + self.discrete_entropy)
        if first >= self._polishing_start(total):
            rate = _POLISHING_RATE * ppo.learning_rate
            ppo = ppo.replace(learning_rate=rate, learning_rate_decay=0.0)
        restart = self.restart_episodes and first == start > 0
        stretch = Stretch(ppo, evaluation, first, count, restart, state.scale, room)
        tasks, offspring = train_tasks(
            stretch, state.tasks, state.assignment.weights, self.ppo.shard
        )
        for number in range(count):
            new = take(offspring, np.s_[:, number])
            earlier = tasks.replace(policy=new.policy, return_moments=new.return_moments)
            state, info = self._record(state, tasks if number == count - 1 else earlier, new, total)
            yield state, info

    def _record(
        self, state: PGMORLState, tasks: PPOState, new: Offspring, total: int
    ) -> tuple[PGMORLState, PGMORLInfo]:
        generation, start, end = self._generation_of(state.iteration, total)
        returns = np.asarray(new.returns, float)
        weights = np.asarray(new.weights, float) if state.scale.size else None
        misses = np.linalg.norm(returns - state.assignment.predicted, axis=1)
        state = bookkeeping.record_iteration(self, state, tasks, returns, total, weights)
        front = bookkeeping.archive_rows(self, state)[1]
        # A prediction is for the end of a generation of full length.
        is_predicted = state.iteration == start + self.generation_iterations
        return state, PGMORLInfo(
            generation=generation,
            generation_ended=state.iteration == end,
            env_steps=int(new.info.env_steps.sum()),
            hypervolume=pareto.hypervolume(front, state.origin) if state.origin.size else math.nan,
            sparsity=pareto.sparsity(front),
            front_size=len(front),
            population_size=len(state.population),
            prediction_error=_finite_mean(misses) if is_predicted else math.nan,
            diverged=int(np.isnan(returns).any(1).sum()),
            value_loss=_finite_mean(new.info.value_loss),
            entropy=_finite_mean(new.info.entropy),
            approx_kl=_finite_mean(new.info.approx_kl),
        )

    def _evaluation(self, env: Env, key: PRNGKeyArray) -> Evaluation:
        return Evaluation(env, key, self.eval_discount, self.eval_episodes)

    def _validate(self, env: Env) -> None:
        size = env.num_objectives
        if size not in _ARCHIVE_LIMITS:
            raise InputError(
                f"PGMORL needs 2 to {max(_ARCHIVE_LIMITS)} objectives, but {type(env).__name__} "
                f"has {size}"
            )
        if self.ppo.weights is not None:
            raise InputError("PGMORL chooses the weights itself, so leave ppo.weights unset")
        check_choice("selection", self.selection, METHODS)
        for name in ("warmup_iterations", "generation_iterations", "buffer_size", "eval_episodes"):
            check_count(name, getattr(self, name))
        check_count("num_candidates", self.num_candidates, low=2, high=1000)
        for name in ("num_buffers", "max_archive_size"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low=2)
        shares = "min_weight", "max_weight", "eval_discount", "mending_share", "polishing_share"
        for name in shares:
            check_number(name, getattr(self, name), high=1)
        check_number("discrete_entropy", self.discrete_entropy)
        for name, low in ("sparsity_weight", 0), ("max_change", 1e-100), ("outlier_scale", 1e-100):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low=low, high=1e100)
        if self.origin is not None:
            check_number("each of origin", self.origin, low=-1e100, high=1e100)
            if np.shape(self.origin) != (size,):
                raise InputError(f"origin needs {size} numbers, one per objective")
        if self.selection == "pfa" and size > 2:
            raise InputError("the selection 'pfa' is for two objectives only")
        if self.selection in ("ra", "pfa") and self.warmup_iterations % self.generation_iterations:
            raise InputError(
                f"the selection {self.selection!r} needs warmup_iterations to be a multiple of "
                "generation_iterations"
            )
        self._validate_grids(size)

    def _validate_grids(self, size: int) -> None:
        if self.min_weight >= self.max_weight:
            raise InputError("min_weight must be below max_weight")
        if self.weight_step is not None:
            check_number("weight_step", self.weight_step, low=1 / _MAX_GRID, high=1)
        steps = {"weight_step": round(2 / self._grid_step(size)), "num_buffers": self.num_buffers}
        for name, count in steps.items():
            if grid_size(size, (count or 1) - 1) > _MAX_GRID:
                raise InputError(f"this {name} makes a grid of over {_MAX_GRID:,} weights")
        # Building the grids refuses a step that does not fit them.
        self.warmup_weights(size)
        if size > 2:
            weight_grid(size, self._grid_step(size) / 2)


def _finite_mean(values: Any) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else math.nan
