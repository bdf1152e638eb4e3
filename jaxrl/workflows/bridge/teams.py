"""Bidders by the names that the commands take."""

from pathlib import Path
from typing import Any

from jaxrl.algorithms import Policy
from jaxrl.analysis.bridge import bidders
from jaxrl.core import references
from jaxrl.core.errors import InputError
from jaxrl.workflows.saved import load_policy


def trained_policy(name: str) -> Policy:
    """A pretrained bidder by its name, or the policy of a run folder."""
    if name in bidders.PRETRAINED:
        return bidders.pretrained(name)
    if not Path(name).expanduser().is_dir():
        raise InputError(f"{name!r} is not a run folder, nor {' or '.join(bidders.PRETRAINED)}")
    return load_policy(name)


def any_bidder(name: str) -> Any:
    """The same, or an object of the user's own, as in `rules.py:bid`."""
    is_reference = ":" in name and not Path(name).expanduser().is_dir()
    return references.resolve(name) if is_reference else trained_policy(name)
