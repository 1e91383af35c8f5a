"""The config that a run reads: the user's, or else the example's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from proteinang.config.loading import load_settings
from proteinang.config.settings import Settings
from proteinang.config.yaml_file import read_config
from proteinang.pipeline.bundle import BUNDLE, DEFAULT_CONFIG


def chosen_settings(paths: list[Path], overrides: Mapping[str, Any]) -> Settings:
    """Snakemake's `configfile:` would merge the example's families into the user's."""
    if paths or "families" in overrides:
        return load_settings(paths, overrides)
    if DEFAULT_CONFIG.exists():
        return load_settings([DEFAULT_CONFIG], overrides)
    example = read_config(BUNDLE / DEFAULT_CONFIG)["families"]
    return load_settings([BUNDLE / DEFAULT_CONFIG], {"families": _anchored(example), **overrides})


def _anchored(value: Any) -> Any:
    """The example's paths, made independent of the working directory."""
    if isinstance(value, dict):
        return {key: _anchored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item) for item in value]
    return str(BUNDLE / value) if str(value).startswith("config/") else value
