"""One run of the workflow: its settings, and what happens before its jobs and after a failure."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from proteinang.config.loading import load_settings
from proteinang.config.yaml_file import read_config
from proteinang.errors import UserError
from proteinang.pipeline.bundle import BUNDLE, DEFAULT_CONFIG
from proteinang.pipeline.stages import MODULES, arguments, code_digest
from proteinang.sources import local_state
from proteinang.store import provenance, run_files
from proteinang.store.atomic import remove_partial_files, write_json
from proteinang.store.schemas.align import ALIGNMENT, MEMBERS


class Run:
    def __init__(self, configfiles: Iterable[Path], overrides: Mapping[str, Any]) -> None:
        try:
            self.settings = load_settings(*_chosen_config(list(configfiles), overrides))
        except UserError as error:
            _stop(str(error))
        self.results = Path(self.settings.output)
        self.families = {name: self.settings.of_family(name) for name in self.settings.families}
        self._local_state = cache(lambda name: local_state(self.settings.families[name]))
        self._changing: list[str] = []
        self._refuse_results_as_inputs()

    def _refuse_results_as_inputs(self) -> None:
        """Snakemake deletes a job's outputs before it starts, and a user's edits with them."""
        for name, family in self.settings.families.items():
            for key, result in (("members", MEMBERS.file), ("alignment", ALIGNMENT)):
                given = getattr(family, key)
                if given and given.resolve() == (self.results / name / result).resolve():
                    _stop(
                        f"families.{name}.{key}: the run would overwrite {given} with a result; "
                        "use a copy under another name, or change 'output'"
                    )

    def discard_stale_untracked_results(self, dry_run: bool) -> None:
        for name in self.families:
            folder = self.results / name
            if not provenance.is_untracked(folder):
                continue
            if provenance.is_made_from(self._made_from(name), folder):
                continue
            if dry_run:
                print(f"A real run will make all of {folder} again.", file=sys.stderr)
                continue
            with suppress(Timeout), self._new_lock():
                provenance.discard(folder)

    def _made_from(self, family: str) -> dict[str, Any]:
        return {stage: self.depends_on(stage, family) for stage in MODULES if stage != "index"}

    def _new_lock(self) -> FileLock:
        """Unlike Snakemake's lock, the system releases this one when a run is killed."""
        return FileLock(self.results / ".lock", blocking=False)

    def depends_on(self, stage: str, family: str) -> dict[str, Any]:
        """All that should rerun a stage, apart from its input files."""
        state = {"code": code_digest(stage), **arguments(stage, self.families[family])}
        if "downloads" in state:  # how files are downloaded does not change what they hold
            state["downloads"] = [state["downloads"][key] for key in ("cache", "mirror")]
        if stage in ("members", "fetch"):  # an edited file leaves the list of members the same
            state["files"] = self._local_state(family)
        if stage == "align" and state["alignment"] and Path(state["alignment"]).is_file():
            # Not an input: a missing one must fail this family alone, with our message.
            status = Path(state["alignment"]).stat()
            state["files"] = [status.st_size, status.st_mtime_ns]
        return state

    def begin(self, changing: set[str]) -> None:
        """Save the settings that jobs will read, and withdraw the pages about to go stale."""
        self.lock = self._new_lock()
        try:
            self.lock.acquire()
        except Timeout:
            _stop(f"another run is writing to {self.results}")
        for file in (run_files.COMPLETE, run_files.INDEX):
            (self.results / file).unlink(missing_ok=True)
        write_json(list(self.families), self.results / run_files.FAMILY_NAMES)
        self._changing = [name for name in self.families if name in changing]
        for name in self._changing:
            folder = self.results / name
            (folder / run_files.REPORT).unlink(missing_ok=True)
            (folder / run_files.FAILURE).unlink(missing_ok=True)
            write_json(self.families[name], folder / run_files.SETTINGS)
            provenance.record(folder, self._made_from(name))
            remove_partial_files(folder)

    def fail(self) -> None:
        """Write the index although jobs failed, and say why they did."""
        from proteinang.report import index

        index.run(self.results)
        failures = {
            name: run_files.read_failure(self.results / name)
            for name in self._changing
            if not (self.results / name / run_files.REPORT).exists()
        }
        lines = [
            f"{name}: {failure['message']}"
            if failure
            else f"{name}: it did not finish; see {self.results / name / 'logs'}"
            for name, failure in failures.items()
        ]
        if lines:  # status 2 is for users' mistakes, and must not hide a crash
            _stop("\n".join(lines), status=2 if all(failures.values()) else 1)


def _chosen_config(
    paths: list[Path], overrides: Mapping[str, Any]
) -> tuple[list[Path], Mapping[str, Any]]:
    """The user's config, or else the example's. Snakemake's `configfile:` would merge the two."""
    if paths or "families" in overrides:
        return paths, overrides
    if DEFAULT_CONFIG.exists():
        return [DEFAULT_CONFIG], overrides
    example = read_config(BUNDLE / DEFAULT_CONFIG)["families"]
    return [BUNDLE / DEFAULT_CONFIG], {"families": _anchored(example), **overrides}


def _anchored(value: Any) -> Any:
    """The example's paths, made independent of the working directory."""
    if isinstance(value, dict):
        return {key: _anchored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item) for item in value]
    return str(BUNDLE / value) if str(value).startswith("config/") else value


def _stop(message: str, status: int = 2) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
