"""Pickles read as plain data. Nothing that one names is ever imported or called."""

import io
import pickle
from typing import Any, ClassVar

from jaxrl.core.errors import InputError


class Record:
    """What a pickle would have built: `name(*arguments)`, then given `state` and `items`."""

    name: ClassVar[str] = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any]

    def __new__(cls, *arguments: Any, **_: Any) -> "Record":
        record = super().__new__(cls)
        record.arguments, record.items = arguments, {}
        return record

    def __call__(self, *arguments: Any) -> "Record":
        return _named(self.name)(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def append(self, value: Any) -> None:
        self.items[len(self.items)] = value


def read_records(content: bytes, source: str) -> Any:
    """The pickle's built-in values as they are, with a `Record` for every other object."""
    try:
        return _Reader(io.BytesIO(content)).load()
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(f"{source} is not a readable pickle: {error}") from None


def _named(name: str) -> type[Record]:
    return type("Record", (Record,), {"name": name})


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _named(f"{module}.{name}")

    def persistent_load(self, reference: Any) -> Any:
        return reference
