"""The default trunk."""

import flax.linen as nn
from jaxtyping import Array, PyTree

from jaxrl.core.checks import check_choice, check_count
from jaxrl.networks.shared_features import SharedFeatureDense, dense

ACTIVATIONS = {"tanh": nn.tanh, "relu": nn.relu}


class MLP(nn.Module):
    """Dense layers: one stack each for actor and critic, or one for both.

    Attributes:
        hidden: The width of each layer.
        activation: "tanh" or "relu".
        shared_trunk: Whether actor and critic use the same stack.
        layer_norm: Normalise before each activation, in place of a bias.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"
    shared_trunk: bool = False
    layer_norm: bool = False

    @nn.compact
    def __call__(self, observation: PyTree[Array]) -> tuple[Array, Array]:
        self._check()
        actor = self._stack(observation, "actor")
        return actor, actor if self.shared_trunk else self._stack(observation, "critic")

    def _check(self) -> None:
        check_count("each of hidden", min(self.hidden, default=None))
        check_choice("activation", self.activation, ACTIVATIONS)

    def _stack(self, features: PyTree[Array], name: str) -> Array:
        use_bias = not self.layer_norm
        for depth, width in enumerate(self.hidden):
            if depth == 0:
                features = SharedFeatureDense(width, use_bias, name=f"{name}_0")(features)
            else:
                features = dense(width, f"{name}_{depth}", use_bias)(features)
            if self.layer_norm:
                norm = nn.LayerNorm(1e-5, param_dtype=float, name=f"{name}_norm_{depth}")
                features = norm(features)
            features = ACTIVATIONS[self.activation](features)
        return features
