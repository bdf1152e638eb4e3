"""A trunk for small images."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.networks.shared_features import dense


class CNN(nn.Module):
    """Convolutions and then dense layers, for observations `[height, width, channels]`.

    Actor and critic share it. The defaults are those of MinAtar (Young and Tian, 2019).

    Attributes:
        channels: The filters of each convolution.
        kernel_size: The side of a filter. There is no padding.
        hidden: The width of each dense layer.
    """

    channels: tuple[int, ...] = (16,)
    kernel_size: int = 3
    hidden: tuple[int, ...] = (128,)

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        check_count("kernel_size", self.kernel_size)
        check_count("each of channels and hidden", min(self.channels + self.hidden, default=None))
        least = 1 + len(self.channels) * (self.kernel_size - 1)
        if getattr(observation, "ndim", None) != 6 or min(observation.shape[3:5]) < least:
            raise InputError(
                f"CNN needs an observation [height, width, channels] of at least {least} by {least}"
            )
        features = observation.reshape(-1, *observation.shape[3:]).astype(float)
        for depth, width in enumerate(self.channels):
            features = nn.relu(dense(width, f"conv_{depth}")(_patches(features, self.kernel_size)))
        features = features.reshape(*observation.shape[:3], -1)
        for depth, width in enumerate(self.hidden):
            features = nn.relu(dense(width, f"dense_{depth}")(features))
        return features, features


def _patches(images: Array, side: int) -> Array:
    """Each window as a vector. Inside a loop, XLA's CPU products far outrun its convolutions."""
    height, width = (size - side + 1 for size in images.shape[1:3])
    corners = [(row, column) for row in range(side) for column in range(side)]
    return jnp.concatenate([images[:, y : y + height, x : x + width] for y, x in corners], -1)
