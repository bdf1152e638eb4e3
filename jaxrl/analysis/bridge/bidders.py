"""Trained bidders: those in the package, and what any of them thinks of a call."""

import importlib.resources

import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Bool

from jaxrl.algorithms.policy import Policy, add_axis, encode, forward
from jaxrl.core import Box, Discrete, InputError
from jaxrl.core.checks import check_choice
from jaxrl.core.distributions import Distribution
from jaxrl.core.players import Seating, View
from jaxrl.envs.bridge.notation import NUM_CALLS
from jaxrl.envs.bridge.observation import AUCTION_BITS
from jaxrl.networks import BidderNetwork
from jaxrl.networks.actor_critic import ActorCritic

PRETRAINED = BIDDER, IMITATION = "bridge-bidder", "bridge-imitation"

_OBSERVATION = Box(0, 1, (AUCTION_BITS,), bool)


def pretrained(name: str) -> Policy:
    """A policy that comes with jaxrl, for the env "bridge-bidding".

    "bridge-bidder" is the strong one. "bridge-imitation" is the same network before self-play,
    which calls as tournament players do.

        call = jaxrl.pretrained("bridge-bidder").act(env.observe(state), env.action_mask(state))
    """
    check_choice("the pretrained policy", name, PRETRAINED)
    with (importlib.resources.files(__package__) / f"data/{name}.npz").open("rb") as file:
        arrays = {place: jnp.asarray(x, float) for place, x in np.load(file).items()}
    width, critic_width = (len(arrays[f"trunk.{part}_0_bias"]) for part in ("bidder", "critic"))
    depth = sum(place.startswith("trunk.bidder") for place in arrays) // 2
    network = ActorCritic(BidderNetwork(width, depth, critic_width), Discrete(NUM_CALLS), 1, 1)
    params = traverse_util.unflatten_dict(arrays, sep=".")
    return Policy(params, (None,), network, Seating(4, False), (_OBSERVATION,), unit_actions=True)


def without_hindsight(policy: Policy, bfloat16: bool = False) -> Policy:
    """The same bidder, taking only the 480 bits even if its critic was trained to see all hands.

    A `BidderNetwork` then multiplies in float32 or, if asked, in `bfloat16`.
    """
    if getattr(policy, "observation_spaces", ())[:1] != (_OBSERVATION,) or (
        policy.network.action_space != Discrete(NUM_CALLS)
    ):
        raise InputError("a bidder must be a policy that was trained in the env bridge-bidding")
    if not isinstance(trunk := policy.network.trunk, BidderNetwork):
        return policy
    return policy.replace(
        network=policy.network.clone(trunk=trunk.clone(bfloat16=bfloat16)),
        observation_spaces=(_OBSERVATION,),
        observation_moments=policy.observation_moments[:1],
    )


def call_distribution(
    policy: Policy, observation: Bool[Array, "rows 480"], mask: Bool[Array, "rows 38"]
) -> Distribution:
    """The bidder's distribution over calls in each position. Its calls are `[1, rows, 1]`."""
    policy = without_hindsight(policy, getattr(policy.network.trunk, "bfloat16", False))
    no = jnp.zeros(len(mask), bool)
    view = View(observation[:, None], mask[:, None], jnp.ones((len(mask), 4), bool), no, no)
    return forward(policy, encode(policy, add_axis(view)), None)[0]
