"""What to tell someone who passes an env of another library. None of them is imported."""

from typing import Any

_ADAPT = "wrap it with jaxrl.adapters."
# By the package of any of its classes. PettingZoo and MO-Gymnasium build on Gymnasium.
_REMEDIES = {
    "pettingzoo": "no adapter takes PettingZoo's envs (jaxrl.adapters.to_pettingzoo goes the other "
    "way), so subclass jaxrl.Env, or use jaxrl.adapters.from_pgx for a board game",
    "pgx": f"{_ADAPT}from_pgx(env)",
    "gymnax": f"{_ADAPT}from_gymnax(env, params)",
    "gymnasium": "give a function that makes one to jaxrl.adapters.from_gymnasium(make_env)",
}


def foreign_remedy(given: Any) -> str | None:
    """Which adapter takes `given`, if it is an env, or a class of envs, of a known library."""
    if isinstance(given, tuple) and given:  # gymnax.make returns the env with its parameters
        given = given[0]
    kind = given if isinstance(given, type) else type(getattr(given, "unwrapped", given))
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    for package, remedy in _REMEDIES.items():
        if package in packages:
            return f"{kind.__name__} is an env of {package}, not of jaxrl; {remedy}"
    return None


def not_an_env(given: Any) -> str:
    """Why `given` is no env, and what to do."""
    if remedy := foreign_remedy(given):
        return remedy
    if isinstance(given, type):
        return f"env must be an instance, not the class {given.__name__}; call it first"
    advice = f"; use jaxrl.make({given!r})" if isinstance(given, str) else ""
    return f"env must be a jaxrl env, as from jaxrl.make, not {given!r}{advice}"
