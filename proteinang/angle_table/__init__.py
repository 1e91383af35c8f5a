"""Mixtures fitted to anyone's table of angles."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(__name__, {"model": ["load_mixture"]})
