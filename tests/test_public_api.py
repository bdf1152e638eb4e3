from tests import public_api
from tests.probes import DATA


def test_the_public_surface_is_as_recorded(monkeypatch):
    """A line may gain optional arguments or flags. Nothing that was released may go or move."""
    monkeypatch.setattr("jaxrl.envs.registry._registered", {})
    recorded = (DATA / "public_api.txt").read_text(encoding="utf-8").splitlines()
    assert list(public_api.surface()) == recorded
