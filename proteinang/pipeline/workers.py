"""Processes that run one job after another, so that libraries are imported once in a run.

Each has a pipe of its own. A crash therefore fails one job and no other, and when the run is
killed the pipe closes, which ends the worker even in the middle of a job.
"""

import json
import os
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from queue import LifoQueue, SimpleQueue

from proteinang.errors import UserError

THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
THREAD_LIMITS += ["VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"]
# Otherwise glibc hands each freed array back to the system, which doubles a job's system time.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}


class JobFailed(Exception):
    """Tells Snakemake that a job failed. The cause is in the job's log."""


class Workers:
    """Up to `count` workers of one thread each, started when they are first needed."""

    def __init__(self, count: int) -> None:
        self._idle: LifoQueue[subprocess.Popen | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def run(self, stage: str, folder: Path, log: Path, batch: str | None = None) -> None:
        """Run a stage and wait for it. Any number of threads may call this at once."""
        log.parent.mkdir(parents=True, exist_ok=True)
        worker = self._idle.get()
        try:
            if worker is None or worker.poll() is not None:
                worker = _start()
            assert worker.stdin and worker.stdout
            print(json.dumps([stage, str(folder), str(log), batch]), file=worker.stdin, flush=True)
            if not (reply := worker.stdout.readline()):
                with log.open("a", encoding="utf-8") as file:
                    print(f"The job's process ended with status {worker.wait()}.", file=file)
        finally:
            self._idle.put(worker)
        if not (reply and json.loads(reply)):
            raise JobFailed(f"see {log}")

    def stop(self) -> None:
        """Call when no job is running."""
        for worker in filter(None, self._idle.queue):
            worker.communicate()


def _start() -> subprocess.Popen:
    same_imports = {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | same_imports | KEEP_MEMORY | dict.fromkeys(THREAD_LIMITS, "1"),
        text=True,
    )


def _serve() -> None:
    from proteinang.pipeline.stages import run_stage

    requests: SimpleQueue[str] = SimpleQueue()
    replies = os.fdopen(os.dup(1), "w")

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        stage, folder, log, batch = json.loads(requests.get())
        with Path(log).open("wb") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        succeeded = False
        try:
            run_stage(stage, Path(folder), batch)
            succeeded = True
        except (UserError, OSError) as error:
            print(f"Error: {error}")
        except Exception:
            traceback.print_exc()
        sys.stdout.flush()
        print(json.dumps(succeeded), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
