"""Config files and overrides, merged into validated settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from snakemake.utils import update_config

from proteinang.config.settings import Settings
from proteinang.config.yaml_file import read_config
from proteinang.errors import UserError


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
