"""What the MuJoCo tasks share: their state, and a step over any back end."""

import functools
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.core import Box, Env, State
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.locomotion.models import load_model
from jaxrl.physics import c, mjx, rigid
from jaxrl.physics.fields import CARRIED, Fields, Scales, fields_at_rest

BACK_ENDS = {"jax": rigid.advance, "c": c.advance, "mjx": mjx.advance}


class LocomotionState(State):
    """`data` holds fields of MuJoCo's `MjData` by name, `qpos` and `qvel` among them (SI units)."""

    data: Fields


class Locomotion(Env[LocomotionState]):
    """A robot that is paid for moving, under the equations of MuJoCo (Todorov et al., 2012).

    With the pose q, the inertia M, and the Jacobian J and forces f of the contacts and joint limits
    that are active, a step integrates:

        M(q) q'' = gear control + passive forces - bias(q, q') + J(q)ᵀ f

    In each task's reward, v is the forward speed in m/s and e is the sum of the squared controls.

    - Action: one control per motor. One outside `action_space` is clipped.
    - Ending: terminated when the robot falls; truncated at `max_steps`, even if it fell just then.

    Attributes:
        physics: "jax" is this library's own engine, which is pure and differentiable. "c" calls C
            MuJoCo on the host, and "mjx" is MJX. "auto" is "jax".
        mass_scale: A factor on the masses and inertias: one number, or `[model.nbody]`.
        gear_scale: The same for the motors' strengths, or `[model.nu]`.
        friction_scale: The same for the coefficients of friction, or `[model.ngeom]`. A contact
            takes the larger of its two geoms'. Only "jax" can scale a robot.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("mo-swimmer")
        >>> state = env.step(env.reset(jax.random.key(0)), [1.0, 0.0])
        >>> print(state.data["qvel"][3] > 0, f"{state.reward[1]:.2f}")  # the first joint turns
        True 0.15
    """

    physics: Literal["auto", "jax", "c", "mjx"] = struct.field(pytree_node=False, default="auto")
    max_steps: int = struct.field(pytree_node=False, default=500)
    mass_scale: ArrayLike = struct.field(default=1.0, kw_only=True)
    gear_scale: ArrayLike = struct.field(default=1.0, kw_only=True)
    friction_scale: ArrayLike = struct.field(default=1.0, kw_only=True)

    _robot: ClassVar[str]  # the name of Gymnasium's model file
    _substeps: ClassVar[int]  # steps of the physics in one of the env
    _observation_size: ClassVar[int]
    _derived: ClassVar[tuple[str, ...]] = ()  # the fields needed beside the pose and velocities
    _objective_names: ClassVar[tuple[str, ...]] = ("speed", "energy saved")

    @property
    def model(self) -> Any:
        """The `mujoco.MjModel`, for rendering. It is shared, so change only a copy."""
        return load_model(self._robot)

    @property
    def dt(self) -> float:
        """The length of a step, in s."""
        return self._substeps * float(self.model.opt.timestep)

    @property
    def observation_space(self) -> Box:
        return Box(shape=(self._observation_size,))

    @property
    def action_space(self) -> Box:
        return Box(*self.model.actuator_ctrlrange.T)

    @property
    def objective_names(self) -> tuple[str, ...]:
        return self._objective_names

    @property
    def num_objectives(self) -> int:
        return len(self.objective_names)

    @property
    def reference_point(self) -> np.ndarray | None:
        return np.zeros(self.num_objectives)

    @property
    def calls_host(self) -> bool:
        return self._back_end == "c"

    @property
    def _back_end(self) -> str:
        return "jax" if self.physics == "auto" else self.physics

    def _resolved_options(self) -> dict[str, Any]:
        return {"physics": self._back_end} if self.physics == "auto" else {}

    def _position(self, data: Fields) -> Array:
        """The place whose velocity is rewarded, in m."""
        return data["qpos"][0]

    def _reward(self, data: Fields, velocity: Array, action: Array) -> Array:
        effort = (self.action_space.clip(action) ** 2).sum()
        return jnp.stack(self._objectives(data["qpos"], velocity, effort))

    def _objectives(self, qpos: Array, velocity: Array, effort: Array) -> list[Array]:
        """The rewards, given the velocity in m/s and the sum of the squared controls."""
        raise NotImplementedError

    def _upright(self, data: Fields) -> ArrayLike:
        return True

    def _reset(self, key: PRNGKeyArray) -> LocomotionState:
        return LocomotionState(fields_at_rest(self.model, self._derived))

    def _near_rest(
        self, key: PRNGKeyArray, scale: float, normal_velocities: bool = False
    ) -> LocomotionState:
        """A start with noise of size `scale` in `qpos` and `qvel`, which is uniform by default."""
        data = fields_at_rest(self.model, self._derived)
        uniform = functools.partial(jax.random.uniform, minval=-1)
        draws: dict[str, Any] = {
            "qpos": uniform,
            "qvel": jax.random.normal if normal_velocities else uniform,
        }
        for (name, draw), its_key in zip(draws.items(), jax.random.split(key), strict=True):
            data[name] += scale * draw(its_key, data[name].shape)
        # Zero substeps update the derived fields. Contact forces stay zero until the first step.
        if stale := [name for name in self._derived if name != "cfrc_ext"]:
            given = {name: data[name] for name in (*CARRIED, *stale)}
            placed = self._advance(given, jnp.zeros(self.model.nu), 0, wanted=True)
            data |= {name: placed[name] for name in stale}
        return LocomotionState(data)

    def _step(self, state: LocomotionState, action: Array) -> LocomotionState:
        control = self.action_space.clip(action).astype(float)
        data = self._advance(state.data, control, self._substeps, wanted=~state.done)
        velocity = (self._position(data) - self._position(state.data)) / self.dt
        return state.replace(
            data=data,
            reward=self._reward(data, velocity, action.astype(float)),
            terminated=jnp.logical_not(self._upright(data)),
            truncated=state.step_count >= self.max_steps,
        )

    def _advance(self, data: Fields, control: Array, substeps: int, wanted: ArrayLike) -> Fields:
        scales = Scales(self.mass_scale, self.gear_scale, self.friction_scale)
        if self._back_end == "jax":
            return rigid.advance(self.model, data, control, substeps, wanted, scales)
        # The other back ends cannot scale. `_validate` cannot see a traced scale, so it gives NaN.
        scaled = jnp.hstack(scales) != 1
        control = jnp.where(scaled.any(), jnp.nan, control)
        return BACK_ENDS[self._back_end](self.model, data, control, substeps, wanted)

    def _validate(self) -> None:
        check_choice("physics", self.physics, ("auto", *BACK_ENDS))
        check_count("max_steps", self.max_steps)
        model = self.model  # says at once if the extra is missing
        if self._back_end == "jax":
            rigid.check_model(model)
        self._check_scale("mass_scale", model.nbody, "body")
        self._check_scale("gear_scale", model.nu, "motor")
        self._check_scale("friction_scale", model.ngeom, "geom")

    def _check_scale(self, name: str, size: int, part: str) -> None:
        value = getattr(self, name)
        check_number(name, value, low=0)
        if np.shape(value) not in ((), (size,)):
            raise InputError(f"{name} must be one number, or {size} of them: one for each {part}")
        if is_traced(value):
            return
        if name == "mass_scale" and not np.all(value):
            raise InputError("mass_scale must be above 0")
        if self._back_end != "jax" and np.any(np.not_equal(value, 1)):
            raise InputError(f'{name} needs physics="jax", not "{self._back_end}"')
