"""Rigid-body physics for a `mujoco.MjModel`. Each back end has one pure function:

    advance(model, fields, control, substeps, wanted) -> fields

`fields` holds some of `MjData`'s by name, for one robot: those in `CARRIED`, and any derived ones
that the caller needs. As after `mj_step`, the derived ones belong to the last evaluation of the
dynamics, and not to the final pose. `cfrc_ext` is as `mj_rnePostConstraint` then leaves it.

With `substeps=0` the pose stays, and the positions and velocities that follow from it are worked
out. Where `wanted` is false the result may be anything. A model must not change once it is used.

The back ends are `rigid`, which is this library's own, `c` and `mjx`.
"""
