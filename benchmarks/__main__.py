"""`python -m benchmarks [AREA...]` prints a Markdown table for each `bench_AREA.py`."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Libraries read these when first imported. Figures are for one core unless a row says otherwise.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from benchmarks.harness import row

HEADER = "| Work | Input | proteinang | MB | Peer or floor | Its time | Ratio | Target |"
areas = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)

for area in sys.argv[1:] or areas:
    print(f"\n## {area}\n\n{HEADER}\n{'|---' * 8}|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for case in import_module(f"benchmarks.bench_{area}").cases(Path(scratch)):
            print(row(case), flush=True)
