"""An older `config.json` as this release would have written it. The file itself stays as it is."""

from typing import Any

_ROBOTS = "mo-ant mo-halfcheetah mo-hopper mo-hopper3 mo-humanoid mo-swimmer mo-walker2d"


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(config) if config["format"] == 1 else config


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """Format 2 describes the user's own objects, and records the physics that was chosen."""
    settings, name = config["settings"], config.get("custom_network")
    if settings.get("env") in _ROBOTS.split():
        options = settings.get("env_options", {})
        if options.get("physics", "auto") == "auto":
            settings = settings | {"env_options": options | {"physics": "c"}}
    if config.get("command") == "bridge train":
        settings = settings | {"imitation_weight": 0.0, "keep_best": False}
    if config.get("command") == "bridge lead":
        settings = settings | {"bidder": None}
    given = {"network": {"built_in": False, "is": {"class": name}}} if name else {}
    # The user's own env may be a robot too.
    return config | {"settings": settings, "given": given, "resolved": {"physics": "c"}}
