"""What a run shows: one progress bar, and then a line for each family."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

from proteinang.store import run_files
from proteinang.store.schemas.labels import MEMBERS
from proteinang.store.summaries import read_summary, summary_path

SHOWN_REASONS = 3


class Progress(logging.Filter):
    """Stands between Snakemake's log and the terminal, while `is_wanted()`.

    The log file still gets everything.
    """

    def __init__(self, is_wanted: Callable[[], bool]) -> None:
        self.is_wanted = is_wanted
        self._bar: tqdm | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if not self.is_wanted():
            return True
        event, text = getattr(record, "event", None), str(record.msg)
        if event == LogEvent.PROGRESS:
            if self._bar is None:  # it is drawn only in a terminal
                self._bar = tqdm(total=vars(record)["total"], unit="job", leave=False, disable=None)
            self._bar.update(vars(record)["done"] - self._bar.n)
        if event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR) or "JobFailed" in text:
            return False  # the last lines give the cause
        is_routine = record.levelno < logging.WARNING or text.startswith("Exiting because a job")
        return not is_routine or text.startswith("Nothing to be done")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def member_lines(folder: Path) -> Iterator[str]:
    """How many of a family's members and sheet columns were used, and why others were not."""
    if not summary_path(folder, "labels").exists():
        return
    members = MEMBERS.read(folder)
    excluded = members.filter(status="excluded")
    used = members.height - excluded.height
    yield f"{folder.name}: {used:,} member{'s' * (used != 1)} used, {excluded.height:,} excluded"
    first = dict(excluded.select("reason", "member").reverse().rows())
    reasons = Counter(excluded["reason"]).most_common()
    for reason, count in reasons[:SHOWN_REASONS]:
        yield f"  {first[reason]}{f' and {count - 1:,} more' * (count > 1)}: {reason}"
    if rest := sum(count for _, count in reasons[SHOWN_REASONS:]):
        yield f"  {rest:,} for other reasons, which {folder / MEMBERS.file} gives"
    other_kinds = read_summary(folder, "align").get("other_kinds", [])
    for note in other_kinds + read_summary(folder, "labels")["notes"]:
        yield f"  {note}"


def failure_line(folder: Path) -> str:
    if failure := run_files.read_failure(folder):
        return f"{folder.name}: {failure['message']}"
    return f"{folder.name}: it did not finish; see {folder / 'logs'}"
