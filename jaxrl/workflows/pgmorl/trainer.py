"""PGMORL under the one trainer. Its state has tables that grow, and these stay on the host."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from jaxrl.algorithms import Policy
from jaxrl.algorithms.learner import adam
from jaxrl.algorithms.pgmorl import PGMORL, Front, PGMORLInfo, PGMORLState
from jaxrl.algorithms.pgmorl.bookkeeping import blank_state
from jaxrl.algorithms.pgmorl.pareto import ranges
from jaxrl.algorithms.pgmorl.state import take
from jaxrl.algorithms.ppo import PPOState
from jaxrl.core import Env
from jaxrl.runs import Run, checkpoints, memory
from jaxrl.runs.folder import Row
from jaxrl.runs.loop import Updates
from jaxrl.runs.trainer import Trainer
from jaxrl.runs.warm_start import WarmStart
from jaxrl.workflows.pgmorl import text_files


@dataclasses.dataclass
class _Generations:
    """The trainer's one `Phase`. It also writes each generation's files into `run`."""

    algorithm: PGMORL
    env: Env
    num_updates: int
    run: Run | None = None

    def compile(self, state: PGMORLState, env: Env) -> list[str]:
        count = len(state.tasks.key)
        memory.check("the tasks' state", memory.size_of(state.tasks))
        memory.check_episodes(env, count * self.algorithm.eval_episodes)
        collect = jax.vmap(self.algorithm.ppo.replace(shard=False).collect, (0, None))
        memory.check("an iteration", memory.size_of(jax.eval_shape(collect, state.tasks, env)))
        return list(PGMORLInfo._fields)

    def advance(self, state: PGMORLState, first: int, count: int) -> Updates:
        rows: list[Row] = []
        algorithm = self.algorithm
        _, start, _ = algorithm._generation_of(first, self.num_updates)
        iterations = algorithm._iterations(state, self.env, count)
        for state, info in iterations:
            if info.diverged == len(state.assignment.node):
                return Updates(None, rows, finite=False)
            rows.append(info._asdict() | {"generation_ended": int(info.generation_ended)})
        if info.generation_ended and self.run:
            predicts = algorithm.selection == "prediction-guided"
            text_files.write_generation(self.run, state, start, predicts)
            text_files.write_log(self.run, [*self.run.metrics[:first], *rows])
        return Updates(state, rows, finite=True)


class FrontTrainer(Trainer):
    """A trainer whose `learner` is a `PGMORL`, and whose result is a front."""

    # A chunk's policies are evaluated as one batch, which costs as much for 1 iteration as for 16.
    # That can take 10 s, so a shorter chunk would spend most of its time on it.
    chunk_seconds = 60.0

    @functools.cached_property
    def template(self) -> PGMORLState:
        size = self.env.num_objectives
        count = len(self.learner.warmup_weights(size))
        tasks = jax.tree.map(lambda x: jax.ShapeDtypeStruct((count, *x.shape), x.dtype), self._task)
        if self.warm_start:
            tasks = jax.eval_shape(self.warm_start.adopt, tasks)
        return blank_state(tasks, size, self._task.key)

    @property
    def policy_template(self) -> Policy:
        return self._task.policy

    def start(self) -> PGMORLState:
        tasks, key = self.learner._new_tasks(self.key, self.env, self.network, adam)
        tasks = self.warm_start.adopt(tasks) if self.warm_start else tasks
        return self.learner._begin(self.env, tasks, key)

    def compile(self) -> None:
        self._phase = _Generations(self.learner, self.env, self.learner.num_updates(self.env))
        self.phases = [self._phase]
        super().compile()

    def train(self, run: Run, *, checkpoint_seconds: float, progress: bool) -> PGMORLState:
        self._phase.run = run
        state = super().train(run, checkpoint_seconds=checkpoint_seconds, progress=progress)
        text_files.write_final(run, state.archive)
        checkpoints.save(_final(run), state.iteration, _front_of(state))
        return state

    def load_front(self, run: Run) -> Front:
        if not run.finished:
            return self.learner.front(checkpoints.restore(run, self.template)[1])
        saved = checkpoints.restore(_final(run), _front_of(self.template))[1]
        return self.learner.front(self.template.replace(**saved))

    def load_policy(self, run: Run) -> Policy:
        front = self.load_front(run)
        return front[front.best()]

    def start_from(self, run: Run, its_trainer: Trainer) -> WarmStart:
        """Each task takes the policy that suits its weights, if `run` has a front to pick from."""
        grid = self.learner.warmup_weights(self.env.num_objectives)
        policies, rows = take(its_trainer.load_policy(run), None), [0] * len(grid)
        WarmStart.of(run, take(policies, 0), {}).like(self.policy_template)  # checks that it fits
        if isinstance(its_trainer, FrontTrainer):
            front = its_trainer.load_front(run)
            rows = [front.best(weights) for weights in grid / ranges(front.returns)]
            policies = front.policies
        return WarmStart.of(run, take(policies, np.array(rows)), {})

    def value_units(self, run: Run) -> dict[str, Any]:
        return {}

    def place(self, state: Any) -> Any:
        return state

    def local(self, tree: Any) -> Any:
        return tree

    @functools.cached_property
    def _task(self) -> PPOState:
        self.learner._validate(self.env)
        return jax.eval_shape(lambda: self.learner.ppo.init(self.key, self.env, self.network))


def _front_of(state: PGMORLState) -> dict[str, Any]:
    return {"archive": state.archive, "origin": state.origin}


def _final(run: Run) -> Run:
    """Where the front's policies are kept, apart from the far larger state of the run."""
    return Run(run.path / "final")
