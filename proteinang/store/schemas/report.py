"""Files of the report stage, besides its page."""

SUPERPOSED = "superposed.cif.gz"
VIEWER_SCRIPTS = ("view.pml", "view.cxc")
