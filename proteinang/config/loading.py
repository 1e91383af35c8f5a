"""Config files, read as their author meant them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from snakemake.utils import update_config

from proteinang.config.settings import Settings
from proteinang.errors import UserError


class TextLoader(yaml.SafeLoader):
    """Leaves types to the settings, since YAML would read the entry 0123 or chain N as numbers."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML keeps the last of two equal keys, which would silently drop a family."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, TextLoader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected keys such as 'families:' at the top level")
    return content


def load_settings(paths: Iterable[Path], overrides: Mapping[str, Any]) -> Settings:
    """Merge the files in order, then `overrides`, and validate the result."""
    paths, merged = list(paths), dict[str, Any]()
    for content in [*map(read_config, paths), overrides]:
        update_config(merged, content)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
            for problem in error.errors()
        ]
        where = ", ".join(map(str, paths)) or "config"
        raise UserError(f"{where}: " + "\n".join(problems).replace("Value error, ", "")) from None
