"""Negotiation as a plug-in: stages of talks before each period, which bound the regions' rates."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Polymorphic, select
from jaxrl.envs.rice.actions import Bounds, Rates, num_rates, to_rate
from jaxrl.envs.rice.state import PerPair, RiceState

if TYPE_CHECKING:
    from jaxrl.envs.rice.env import Rice


@dataclasses.dataclass(frozen=True)
class Move:
    """Something that each region says in talks. It reaches the protocol as floats from 0 to 1.

    Attributes:
        name: Its key in `Protocol.negotiate`, and its keyword in `env.action`.
        per_region: One value for each region, so `[regions, regions]` in all, not `[regions]`.
        binary: 1 for yes or 0 for no, not a rate.
    """

    name: str
    per_region: bool = False
    binary: bool = False


class Protocol(Polymorphic):
    """The rules of negotiation. A subclass sets `num_stages` and `moves`, and defines `negotiate`.

    A protocol is static under `jit`, so any fields must be hashable. What it has to remember goes
    in `state.talks`, and the mitigation that it agrees on in `state.min_mitigation`.
    """

    num_stages: ClassVar[int] = 0  # steps of talks before each period
    moves: ClassVar[tuple[Move, ...]] = ()  # follow the economic entries in an action

    def start(self, env: "Rice", state: RiceState) -> RiceState:
        """The first state, with `talks` set to a pytree of the shapes that it will keep."""
        return state

    def negotiate(
        self, env: "Rice", state: RiceState, stage: int, moves: Mapping[str, Array]
    ) -> RiceState:
        """The state after the stage numbered `stage`, a Python integer that counts from 0."""
        raise NotImplementedError(f"{type(self).__name__} must define negotiate")

    def bounds(self, env: "Rice", state: RiceState) -> Bounds:
        """`(least, most)` for any of the five rates, by its keyword in `env.action`."""
        return {"mitigation": (state.min_mitigation, 1)}

    def observe(self, env: "Rice", state: RiceState) -> Float[Array, "regions features"]:
        """What each region sees of the talks, beyond the stage and its own `min_mitigation`."""
        return jnp.zeros((env.num_players, 0))

    def payments(self, env: "Rice", before: RiceState, after: RiceState) -> PerPair:
        """The transfers that the agreement calls for, as a `TransferModel` gives them."""
        return jnp.zeros((env.num_players, env.num_players))

    def _num_features(self, env: "Rice") -> int:
        return jax.eval_shape(lambda: self.observe(env, env.reset(jax.random.key(0)))).shape[1]

    def _places(self, regions: int) -> dict[str, int | slice]:
        """Where each move lies among the entries that follow the economic ones."""
        places: dict[str, int | slice] = {}
        first = 0
        for move in self.moves:
            places[move.name] = slice(first, first + regions) if move.per_region else first
            first += regions if move.per_region else 1
        return places


def stage(env: "Rice", state: RiceState) -> Int[Array, ""]:
    """How many stages of this period's talks are over."""
    return state.step_count % env.steps_per_period


def move_sizes(protocol: Protocol, regions: int, levels: int) -> tuple[int, ...]:
    sizes = np.zeros(sum(regions if move.per_region else 1 for move in protocol.moves), int)
    places = protocol._places(regions)
    for move in protocol.moves:
        sizes[places[move.name]] = 2 if move.binary else levels
    return tuple(sizes.tolist())


def encode_moves(protocol: Protocol, regions: int, values: Mapping[str, ArrayLike]) -> Array:
    """The entries `[regions, ...]` for the protocol's moves; 0 for any that `values` lacks."""
    places = protocol._places(regions)
    given = {name: jnp.asarray(values.get(name, 0)) for name in places}
    shape = regions, len(move_sizes(protocol, regions, 2))
    entries = jnp.zeros(shape, jnp.result_type(*given.values()))
    for name, value in given.items():
        entries = entries.at[:, places[name]].set(value)
    return entries


def decode_moves(env: "Rice", action: Array) -> dict[str, Array]:
    """The moves in `action` by name, from 0 to 1."""
    protocol, regions = env.protocol, env.num_players
    entries, places = action[:, num_rates(regions, env.trade) :], protocol._places(regions)
    moves = {}
    for move in protocol.moves:
        value = to_rate(entries[:, places[move.name]], 1 if move.binary else env.top_level)
        if move.binary and env.continuous:
            # A yes or no keeps the slope of its entry, or no gradient could teach a refusal.
            value = jnp.round(value) + (value - jax.lax.stop_gradient(value))
        moves[move.name] = value
    return moves


def talk(env: "Rice", state: RiceState, number: int, moves: Mapping[str, Array]) -> RiceState:
    """The state after the stage `number`."""
    talked = env.protocol.negotiate(env, state, number, moves)
    return talked.replace(reward=jnp.zeros_like(state.reward))


def after_talks(env: "Rice", state: RiceState, action: Array, otherwise: RiceState) -> RiceState:
    """The result of this step's stage of talks, or `otherwise` if it is the economy's turn."""
    moves = decode_moves(env, action)
    for number in range(env.protocol.num_stages):
        talked = talk(env, state, number, moves)
        otherwise = select(stage(env, state) == number + 1, talked, otherwise)
    return otherwise


def check_protocol(env: "Rice") -> None:
    """Raise `InputError` for a protocol whose moves or bounds would be misread."""
    if not isinstance(env.negotiation, Protocol):
        if env.negotiation not in (False, True):
            raise InputError(
                "negotiation must be one of False, True or a protocol such as rice.BasicClub(), "
                f"not {env.negotiation!r}"
            )
        return
    protocol, name = env.negotiation, type(env.negotiation).__name__
    check_count(f"{name}.num_stages", protocol.num_stages, low=1 if protocol.moves else 0)
    names = [*Rates._fields, *(move.name for move in protocol.moves)]
    if len(set(names)) < len(names):
        raise InputError(f"each move of {name} needs a name that no other move or rate has")
    try:
        hash(protocol)
    except TypeError:
        raise InputError(f"the fields of {name} must be hashable: use tuples, not arrays") from None
    state = jax.eval_shape(lambda: env.reset(jax.random.key(0)))
    seen = jax.eval_shape(protocol.observe, env, state).shape
    if len(seen) != 2 or seen[0] != env.num_players:
        raise InputError(f"{name}.observe must give [regions, features], not the shape {seen}")
    for rate in jax.eval_shape(protocol.bounds, env, state):
        check_choice(f"each key of {name}.bounds", rate, Rates._fields)
