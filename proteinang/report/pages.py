"""HTML pages that carry their own styles and scripts."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from proteinang.report import wording
from proteinang.store.atomic import write_text

ASSETS = Path(__file__).parent / "assets"


def write_page(template: str, path: Path, scripts: Sequence[str], **context: Any) -> None:
    """The page's policy allows these scripts and no others, and no network access."""
    digests = [base64.b64encode(hashlib.sha256(code.encode()).digest()) for code in scripts]
    pages = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template(template).render(
        scripts=map(Markup, scripts),
        script_hashes=" ".join(f"'sha256-{digest.decode()}'" for digest in digests),
        version=version("proteinang"),
        wording=wording,
        **context,
    )
    write_text(page, path)


def script(*names: str) -> str:
    return "\n".join((ASSETS / f"{name}.js").read_text(encoding="utf-8") for name in names)
