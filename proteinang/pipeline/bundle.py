"""Where the Snakefile, the workflow and the example are, in a checkout or an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
BUNDLE = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
SNAKEFILE = BUNDLE / "Snakefile"
DEFAULT_CONFIG = Path("config/config.yaml")
