"""Times our code beside a peer or a floor, in the same run."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
REPEAT_FOR_SECONDS = 1.5
MOST_REPEATS = 20


@dataclass
class Case:
    """One row of the results. A string returned by `ours` or `peer` is shown as a remark."""

    work: str
    size: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    target: float | None = None  # the largest acceptable ratio of our time to the peer's


def command(*args: object, cwd: Path | None = None) -> Callable[[], None]:
    """Work that runs `python ARGS` in a process of its own."""

    def run() -> None:
        subprocess.run([sys.executable, *map(str, args)], check=True, capture_output=True, cwd=cwd)

    return run


def resident_megabytes() -> float:
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def timed(work: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def measure(work: Callable[[], object]) -> tuple[float, float, str]:
    """The best time in seconds, the first run's peak of added memory in MB, and any remark."""
    samples, finished = [resident_megabytes()], threading.Event()

    def watch() -> None:
        while not finished.wait(0.05):
            samples.append(resident_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    try:
        first, result = timed(work)
    finally:
        finished.set()
    samples.append(resident_megabytes())
    repeats = min(MOST_REPEATS, int(2 * REPEAT_FOR_SECONDS / first))
    best = min([first, *(timed(work)[0] for _ in range(repeats))])
    return best, max(samples) - samples[0], result if isinstance(result, str) else ""


def row(case: Case) -> str:
    ours, memory, remark = measure(case.ours)
    peer, _, peer_remark = measure(case.peer)
    verdict = ""
    if case.target is not None:
        verdict = f"≤ {case.target:.3g}: {'met' if ours / peer <= case.target else '**missed**'}"
    cells = [
        case.work,
        case.size,
        "; ".join(filter(None, [f"{ours:.3g} s", remark])),
        f"{memory:.0f}",
        case.peer_name,
        "; ".join(filter(None, [f"{peer:.3g} s", peer_remark])),
        f"{ours / peer:.3g}",
        verdict,
    ]
    return f"| {' | '.join(cells)} |"
