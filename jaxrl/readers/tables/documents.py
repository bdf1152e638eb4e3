"""YAML, read as plain lists, mappings and text. Nothing that it names is built or imported."""

from typing import Any

import yaml

from jaxrl.core.errors import InputError


def parse_yaml(text: str | bytes, place: str) -> Any:
    try:
        return yaml.load(text, Loader=_TextLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).replace('"<unicode string>", ', "").split())
        raise InputError(f"{place}: not valid YAML: {cause}") from None


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, where YAML would read 010 as 8, 1:30 as 90 and `yes` as 1."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012
