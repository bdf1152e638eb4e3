"""For testing envs, jaxrl's or your own: a conformance check, and strategies for hypothesis."""

from jaxrl.testing.conformance import check_env
from jaxrl.testing.strategies import legal_actions, reachable_states

__all__ = ["check_env", "legal_actions", "reachable_states"]
