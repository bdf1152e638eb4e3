from importlib import import_module

import pytest

from jaxrl._moved import MOVED
from tests import public_api


@pytest.fixture(scope="module")
def surface():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxrl.envs.registry._registered", {})
        return list(public_api.surface())


def test_all_that_was_promised_still_holds(surface):
    assert public_api.broken(public_api.recorded(), surface) == []


def test_all_that_is_public_is_recorded(surface):
    assert sorted(set(surface) - set(public_api.recorded())) == []


@pytest.mark.parametrize(
    "now, holds",
    [
        ("f(a, b=, c=, *, d=, e=)", True),
        ("f(a=, b=, *, e=, d=)", True),
        ("f(a, c=, b=, *, d=)", False),
        ("f(a, b, *, d=)", False),
        ("f(a, b=, *, d=, e)", False),
        ("f(a, b=)", False),
        ("g(a, b=, *, d=)", False),
    ],
)
def test_a_signature_may_only_gain_optional_arguments(now, holds):
    assert (public_api.broken(["f(a, b=, *, d=)"], [now]) == []) == holds


@pytest.mark.parametrize(("old", "new"), [*MOVED.items(), ("tables.dates", "readers.tables.dates")])
def test_a_module_that_moved_keeps_its_name(old, new):
    assert import_module(f"jaxrl.{old}") is import_module(f"jaxrl.{new}")
