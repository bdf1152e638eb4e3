"""PGMORL's seven MuJoCo tasks, for `jaxrl.make`. They need the extra `mujoco`."""
