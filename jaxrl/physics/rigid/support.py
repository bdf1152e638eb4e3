"""What a model may use. Anything else would be simulated wrongly, and so is refused by name."""

from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.extras import require

# Fields of the model, or of its options, that must be zero throughout.
_UNUSED = {
    "equality constraints": "neq",
    "explicit contact pairs or exclusions": "npair nexclude",
    "flexes, plugins or mocap bodies": "nflex nplugin nmocap",
    "dry friction in joints": "dof_frictionloss",
    "gravity compensation": "body_gravcomp",
    "nonlinear springs or dampers": "jnt_stiffnesspoly dof_dampingpoly jnt_springyield",
    "limits on motor forces": "actuator_forcelimited jnt_actfrclimited",
    "actuators other than plain motors on joints": "actuator_dyntype actuator_gaintype "
    "actuator_biastype actuator_trntype actuator_damping actuator_dampingpoly actuator_armature "
    "actuator_delay disableactuator",
    "tendons that exert a force": "tendon_limited tendon_stiffness tendon_damping tendon_armature "
    "tendon_frictionloss tendon_stiffnesspoly tendon_dampingpoly",
    "the ellipsoid fluid model": "geom_fluid",
    "wind": "wind",
    "elliptic friction cones": "cone",
    "the no-slip solver": "noslip_iterations",
    "contact gaps, priorities, adhesion or moving surfaces": "geom_gap geom_priority "
    "geom_adhesion geom_surfacevel",
    "other rules for mixing contact parameters": "fricmix solmix",
}


def check_supported(model: Any) -> None:
    """Raise `InputError` that names a feature which the engine lacks."""
    mujoco = require("mujoco", "mujoco")
    for feature, names in _UNUSED.items():
        for name in names.split():
            refuse_if(getattr(model, name, getattr(model.opt, name, 0)), feature)
    kind, option, off = mujoco.mjtJoint, model.opt, mujoco.mjtDisableBit
    integrators = mujoco.mjtIntegrator.mjINT_EULER, mujoco.mjtIntegrator.mjINT_RK4
    refuse_if(option.integrator not in integrators, "an implicit integrator")
    harmless = off.mjDSBL_ISLAND | off.mjDSBL_WARMSTART | off.mjDSBL_SENSOR | off.mjDSBL_MIDPHASE
    refuse_if(option.disableflags & ~int(harmless) or option.enableflags, "option flags")
    refuse_if(option.impratio != 1, "an impratio other than 1")

    refuse_if(model.jnt_type == kind.mjJNT_BALL, "ball joints")
    rooted = model.nbody > 1 and model.body_jntnum[1] and (model.body_rootid[1:] == 1).all()
    refuse_if(not rooted, "anything but one tree of bodies, with a joint at its root")
    slides, free = model.jnt_type == kind.mjJNT_SLIDE, model.jnt_type == kind.mjJNT_FREE
    refuse_if(slides.all(), "a robot with no hinge or free joint")
    refuse_if(slides[np.argmin(slides) :], "slides that come after a hinge")
    refuse_if(model.jnt_bodyid[: slides.sum() + 1] != 1, "a root body that cannot turn")
    refuse_if(model.jnt_stiffness[free], "a spring on the free joint")
    refuse_if(free[model.actuator_trnid[:, 0]], "a motor on the free joint")
    for kind in ("geom", "jnt"):
        solimp, solref = getattr(model, f"{kind}_solimp"), getattr(model, f"{kind}_solref")
        refuse_if(solimp[:, 3:] != (0.5, 2), "a solimp whose midpoint is not 0.5, or power not 2")
        refuse_if(solimp[:, 2] <= 0, "a solimp with no width")
        refuse_if(solref <= 0, "a solref that gives stiffness and damping directly")


def refuse_if(found: Any, feature: str) -> None:
    if np.any(found):
        raise InputError(f'physics="jax" does not support {feature}; use physics="c" or "mjx"')
