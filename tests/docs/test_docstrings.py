"""Every exported function and class says what it takes and what it gives."""

import inspect
import re
from dataclasses import is_dataclass

import pytest

import proteinang
from proteinang import stats

EXPORTS = {name: getattr(home, name) for home in (proteinang, stats) for name in home.__all__}
NEED_FILES = {"FamilyModel", "load_mixture"}  # their examples are in the manual


def parts(export):
    """The export and its public methods. A dataclass is a result, which users do not construct."""
    if is_dataclass(export):
        return []
    names = vars(export) if inspect.isclass(export) else []
    methods = [getattr(export, name) for name in names if not name.startswith("_")]
    return [export, *filter(inspect.isroutine, methods)]


@pytest.mark.parametrize("name", EXPORTS)
def test_parameters_and_results_are_described(name):
    export = EXPORTS[name]
    assert export.__doc__ and not export.__doc__.startswith(f"{name}(")
    if inspect.isfunction(export):
        assert re.search(r"\b[Rr]eturns\b|\bThe result\b", export.__doc__)
    for part in parts(export):
        assert part.__doc__, part
        named = set(re.findall(r"\w+", part.__doc__.split(">>>")[0]))
        assert set(inspect.signature(part).parameters) - {"self"} <= named, part


@pytest.mark.parametrize("name", sorted(set(proteinang.__all__) - NEED_FILES))
def test_main_names_have_an_example(name):
    assert ">>>" in EXPORTS[name].__doc__
