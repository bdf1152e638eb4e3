"""Sarsa(λ) (Rummery and Niranjan, 1994) over any TD learner."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.algorithms.td.control.online import (
    Choice,
    Control,
    Move,
    check_predictor,
    predictor_or_default,
)
from jaxrl.algorithms.td.control.policy import TilePolicy
from jaxrl.algorithms.td.learner import TDLearner
from jaxrl.algorithms.td.transition import Transition
from jaxrl.core import Discrete, Env, InputError
from jaxrl.core.checks import check_number
from jaxrl.core.players import Seating


class Sarsa(Control, kw_only=True):
    """Sarsa(λ) (Rummery and Niranjan, 1994), for one discrete action.

    It learns the value Q of each action while it acts on those values. The predictor sees the tiles
    of the observation in a block of features that belongs to the action, so its TD error is:

        δ = reward + gamma Q(s', a') - Q(s, a)

    The settings that are real numbers can be vmapped.

    Attributes:
        predictor: Any TD learner, which holds the discount, the trace and the step sizes. By
            default, `AutostepTD(gamma=0.99, lam=0.9, init_normalizer=0.0)`, from a step size of 0.2
            over the number of active features.
        epsilon: The share of random actions at the start. Ties are broken at random too.
        final_epsilon: The share to which it falls, linearly.
        exploration_fraction: The share of the budget that this fall takes.
        total_steps: The budget of env steps, rounded down to whole updates.
        num_steps: Steps per update, which is a row of metrics. It learns at every step.
        tiles: How the observation is tiled.
        coder: A tile coder of your own for the flattened observation, in place of `tiles`.
        weights: One for each objective, in raw reward units. None weighs them equally.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms import td
        >>> env, key = jaxrl.make("mountaincar"), jax.random.key(0)
        >>> state, info = td.Sarsa(total_steps=100_000).train(key, env)
        >>> print(jaxrl.evaluate(env, state.policy, key).mean() > -170)  # random play gets -200
        True
    """

    predictor: TDLearner | None = None
    epsilon: float = 0.1
    final_epsilon: float = 0.0
    exploration_fraction: float = 0.5
    _learns_values: ClassVar[bool] = True

    def _validate(self, env: Env) -> None:
        actions = Seating.of(env).seat_space(env.action_space)
        if not isinstance(actions, Discrete) or actions.shape:
            raise InputError(
                f"Sarsa needs one Discrete action a player, not {actions}; use the actor-critic"
            )
        super()._validate(env)
        check_predictor("predictor", self.predictor)
        for name in ("epsilon", "final_epsilon", "exploration_fraction"):
            check_number(name, getattr(self, name), high=1)

    def _predictor(self, policy: TilePolicy) -> TDLearner:
        return predictor_or_default(self.predictor, policy.coder)

    def _at(self, progress: Array) -> "Sarsa":
        left = jnp.maximum(1 - progress / jnp.maximum(self.exploration_fraction, 1e-9), 0)
        return self.replace(epsilon=self.final_epsilon + (self.epsilon - self.final_epsilon) * left)

    def _start(self, policy: TilePolicy) -> Any:
        return self._predictor(policy).init(
            policy.weights.size // len(policy.weights), policy.coder.num_active
        )

    def _choose(self, policy: TilePolicy, learnt: Any, choice: Choice) -> Array:
        actions = jnp.arange(policy.weights.shape[1])
        indices = _in_block(policy, choice.tiles, actions[:, None])
        values = self._predictor(policy)._predict_at(learnt, indices)
        legal = jnp.ones(len(actions), bool) if choice.mask is None else choice.mask
        best = legal & (values == values.max(where=legal, initial=-jnp.inf))
        # One uniform number decides whether to explore and, once rescaled, picks the action too.
        explores, epsilon = choice.noise < self.epsilon, self.epsilon
        share = jnp.where(explores, choice.noise, choice.noise - epsilon)
        share /= jnp.where(explores, epsilon, 1 - epsilon)
        among = jnp.where(explores, legal, best)
        return policy.action_space.distribution(jnp.zeros(len(actions)), among).from_noise(share)

    def _learn(
        self, policy: TilePolicy, learnt: Any, move: Move, choice: Choice
    ) -> tuple[Any, Array, Array]:
        predictor, action = self._predictor(policy), self._choose(policy, learnt, choice)
        x, x_next = (
            predictor._from_indices(learnt, _in_block(policy, *pair))
            for pair in ((move.tiles, move.action), (choice.tiles, action))
        )
        learnt, info = predictor._update(learnt, Transition(x, move.reward, x_next, move.first))
        return learnt, action, jnp.where(info.skipped, jnp.nan, info.td_error)


def _in_block(policy: TilePolicy, tiles: Array, action: Array) -> Array:
    return jnp.where(tiles < 0, -1, tiles + action.astype(tiles.dtype) * policy.coder.num_features)
