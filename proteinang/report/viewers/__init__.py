"""The superposed ensemble, and scripts that show it in PyMOL and ChimeraX."""
