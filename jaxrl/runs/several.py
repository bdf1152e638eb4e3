"""Several policies under the one trainer at once, each with its own seed and its own env fields."""

import dataclasses
from typing import Any

import jax
from jax.tree_util import Partial

from jaxrl.core import Env
from jaxrl.runs.folder import Run
from jaxrl.runs.trainer import Trainer, own_steps


@dataclasses.dataclass
class Several(Trainer):
    """`key`, the leaves of `fields` and those of the state have a leading axis of members.

    The metrics are means over the members.
    """

    fields: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def policy_template(self) -> Any:
        return jax.eval_shape(lambda x: jax.tree.map(lambda y: y[0], x), self.template.policy)

    def start(self) -> Any:
        def one(key: jax.Array, fields: dict[str, Any]) -> Any:
            return Trainer.start(dataclasses.replace(self, key=key, env=self.env.replace(**fields)))

        return jax.jit(jax.vmap(one))(self.key, self.fields)

    def compile(self) -> None:
        alone = own_steps(self.learner, self.env)
        self.phases = [dataclasses.replace(alone, step=Partial(_each, alone.step, self.fields))]
        super().compile()

    def value_units(self, run: Run) -> dict[str, Any]:
        return {}


def _each(step: Partial, fields: dict[str, Any], states: Any, env: Env, number: Any) -> Any:
    return jax.vmap(lambda state, own: step(state, env.replace(**own), number))(states, fields)
