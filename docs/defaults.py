"""For the reference: each class's default settings, which its source alone does not show."""

import dataclasses
import inspect
import pkgutil
import re

import griffe


class Defaults(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Keep an entry for several names whole: after a plain space, griffe expects a type."""
        if obj.docstring:
            names = r"(?m)^    \w+(, \w+)+:"
            obj.docstring.value = re.sub(
                names, lambda x: x[0].replace(", ", ",\N{NO-BREAK SPACE}"), obj.docstring.value
            )

    def on_class_instance(self, *, cls, **_):
        if not cls.docstring or cls.name.startswith("_") or cls.name.endswith(("State", "Info")):
            return
        kind = pkgutil.resolve_name(cls.path)
        if not dataclasses.is_dataclass(kind):
            return
        settings = [
            f"`{name}={parameter.default!r}`"
            for name, parameter in inspect.signature(kind).parameters.items()
            if isinstance(parameter.default, int | float | str | tuple | None)
            and name != "name"
            and not name.startswith("_")
        ]
        if settings:
            cls.docstring.value += f"\n\nThe defaults are {', '.join(settings)}."
