"""The actor-critic with traces of Degris, Pilarski and Sutton (2012), as in RLPark."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxrl.algorithms.td.control.online import (
    Choice,
    Control,
    Move,
    check_predictor,
    predictor_or_default,
)
from jaxrl.algorithms.td.control.policy import TilePolicy, distribution, normal_parameters
from jaxrl.algorithms.td.indices import ones_at, sum_at
from jaxrl.algorithms.td.learner import TDLearner, check_rate
from jaxrl.algorithms.td.transition import Transition
from jaxrl.core import Box, Env, Space
from jaxrl.core.checks import check_number


class ActorCriticState(struct.PyTreeNode):
    """What one player has learnt.

    Attributes:
        critic: The critic's state.
        weights: The actor's weights.
        trace: The actor's eligibility trace, of the gradients of its log-probabilities.
        largest_reward: The largest magnitude of a reward so far.
    """

    critic: Any
    weights: Float[Array, "outputs features"]
    trace: Float[Array, "outputs features"]
    largest_reward: Float[Array, ""]

    def _with_weights(self, weights: Array) -> "ActorCriticState":
        return self.replace(weights=weights.reshape(self.weights.shape))


class ActorCritic(Control, kw_only=True):
    """The actor-critic of Degris, Pilarski and Sutton (2012), for actions of any kind.

    A linear policy π follows the TD error δ of a critic. Discrete actions have a softmax.
    Continuous ones are normal, with a mean and a log standard deviation that are both linear in the
    features. With the trace e and weights w, a step is:

        e ← gamma lam e + ∇ log π(a | s)
        w ← w + alpha δ e

    Attributes:
        critic: Any TD learner, which also holds the discount. By default, that of `Sarsa`.
        alpha: The actor's step size; by default, 0.03 over the number of active features.
        lam: The lambda of the actor's trace; by default, the critic's.
        natural: Divide a continuous action's gradient by its Fisher information. Without that, as
            in RLPark, the mean's steps explode as the policy narrows.
        scale_by_reward: Divide the actor's δ by the largest reward so far, so that `alpha` does not
            depend on the reward's units. RLPark does not.
        total_steps, num_steps, tiles, coder, weights: As in `Sarsa`.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms import td
        >>> env, key = jaxrl.make("mountaincar"), jax.random.key(0)
        >>> state, info = td.ActorCritic(total_steps=100_000).train(key, env)
        >>> print(jaxrl.evaluate(env, state.policy, key).mean() > -170)  # random play gets -200
        True
    """

    critic: TDLearner | None = None
    alpha: float | None = None
    lam: float | None = None
    natural: bool = struct.field(pytree_node=False, default=True)
    scale_by_reward: bool = struct.field(pytree_node=False, default=True)
    _learns_values: ClassVar[bool] = False

    def _validate(self, env: Env) -> None:
        super()._validate(env)
        check_predictor("critic", self.critic)
        check_rate("alpha", 0 if self.alpha is None else self.alpha)
        check_number("lam", 0 if self.lam is None else self.lam, high=1)

    def _settled(self, policy: TilePolicy) -> Any:
        """This learner, with nothing left to a default."""
        critic = predictor_or_default(self.critic, policy.coder)
        return self.replace(
            critic=critic,
            alpha=0.03 / policy.coder.num_active if self.alpha is None else self.alpha,
            lam=critic.lam if self.lam is None else self.lam,
        )

    def _start(self, policy: TilePolicy) -> ActorCriticState:
        coder, zeros = policy.coder, jnp.zeros(policy.weights.shape[1:])
        critic = self._settled(policy).critic.init(coder.num_features, coder.num_active)
        return ActorCriticState(critic, zeros, zeros, jnp.zeros(()))

    def _choose(self, policy: TilePolicy, learnt: Any, choice: Choice) -> Array:
        outputs = sum_at(learnt.weights, choice.tiles)
        return distribution(policy.action_space, outputs, choice.mask).from_noise(choice.noise)

    def _learn(
        self, policy: TilePolicy, learnt: Any, move: Move, choice: Choice
    ) -> tuple[Any, Array, Array]:
        settled = self._settled(policy)
        x, x_next = (settled.critic._from_indices(learnt.critic, at.tiles) for at in (move, choice))
        transition = Transition(x, move.reward, x_next, move.first)
        critic, info = settled.critic._update(learnt.critic, transition)
        features = ones_at(policy.coder.num_features, move.tiles, learnt.weights.dtype)
        learnt = actor_step(settled, policy.action_space, learnt, features, move, info.td_error)
        td_error = jnp.where(info.skipped, jnp.nan, info.td_error)
        return learnt.replace(critic=critic), self._choose(policy, learnt, choice), td_error


def actor_step(
    learner: Any, space: Space, state: ActorCriticState, x: Array, move: Move, td_error: Array
) -> ActorCriticState:
    """`state` after the actor has learnt from a move that was made at the features `x`."""
    outputs = jnp.matmul(state.weights, x, precision="highest")
    slope = jax.grad(lambda out: distribution(space, out, move.mask).log_prob(move.action))(outputs)
    if learner.natural and isinstance(space, Box):
        _, log_std = normal_parameters(outputs.reshape(2, -1))
        slope *= jnp.concatenate([jnp.exp(2 * log_std), jnp.full_like(log_std, 0.5)])
    largest = jnp.fmax(state.largest_reward, abs(move.reward))
    if learner.scale_by_reward:
        td_error /= jnp.where(largest > 0, largest, 1)
    decay = jnp.where(move.first, 0, learner.critic.gamma * learner.lam)
    trace = decay * state.trace + slope[:, None] * x
    weights = state.weights + learner.alpha * td_error * trace
    return state.replace(weights=weights, trace=trace, largest_reward=largest)
