"""The robots of PGMORL, Gymnasium and MO-Gymnasium, for `jaxrl.make`. They need `mujoco`."""
