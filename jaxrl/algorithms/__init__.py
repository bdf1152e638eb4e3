"""Learning algorithms: immutable pytrees of hyperparameters, with `init` and `update`."""
