"""The earlier name of `Extract`, until its last users have moved."""

from typing import Any

from proteinang.config.extract import Extract


def Reading(**options: Any) -> Extract:
    return Extract.checked(**{key: value for key, value in options.items() if value is not None})
