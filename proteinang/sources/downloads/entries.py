"""Downloads PDB entries and AlphaFold models into the cache."""

import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import gemmi
from filelock import FileLock
from isal import igzip
from tqdm import tqdm

from proteinang.sources.downloads.alphafold import find_model
from proteinang.sources.downloads.cache import Cache, Outcome, filled
from proteinang.sources.downloads.client import (
    ABSENT,
    GZIP_MAGIC,
    Client,
    DownloadError,
    Reply,
    unpacked,
)
from proteinang.sources.downloads.validation import check_entry
from proteinang.sources.identifiers import is_prediction, parse_identifier, pdb_spellings

# This many failures mean that the service is down: stop, rather than retry every entry.
MOST_FAILURES = 3
# The largest entries take most of a gigabyte to check, so the threads take turns.
_parsing = threading.Lock()


class Entry(NamedTuple):
    gzipped: bytes = b""
    reason: str | None = None


def download_all(identifiers: list[str], cache: Cache) -> dict[str, Outcome]:
    """Raises DownloadError if any fails; those that came stay in the cache."""
    client = Client(cache.downloads)
    lanes = defaultdict(list)
    for identifier in identifiers:
        lanes[cache.lane(identifier)].append(identifier)
    outcomes: dict[str, Outcome] = {}
    failures: list[DownloadError] = []
    stop = threading.Event()
    redraw = 0.1 if sys.stderr.isatty() else 10  # a job's log shows progress too

    def work(lane: int) -> None:
        lock = FileLock(cache.lock(lane))
        for identifier in lanes[lane]:
            with lock:
                if stop.is_set():
                    return
                try:
                    outcomes[identifier] = _download(identifier, client, cache)
                except DownloadError as error:
                    failures.append(error)
                    if len(failures) >= MOST_FAILURES:
                        stop.set()
            bar.update()

    with (
        tqdm(total=len(identifiers), desc="downloading", unit="entry", mininterval=redraw) as bar,
        ThreadPoolExecutor(len(lanes)) as pool,
    ):
        try:
            list(pool.map(work, lanes))
        finally:
            stop.set()
    if failures:
        raise DownloadError(
            f"{len(identifiers) - len(outcomes)} of {len(identifiers)} downloads are missing; a "
            f"rerun fetches only those. {min(map(str, failures))}"
        )
    return outcomes


def _download(identifier: str, client: Client, cache: Cache) -> Outcome:
    if outcome := cache.find(identifier, needs_mmcif=True):  # another job has just fetched it
        return outcome
    gzipped, reason = fetch_entry(identifier, client)
    return cache.note_absence(identifier, reason) if reason else cache.keep(identifier, gzipped)


def fetch_entry(identifier: str, client: Client) -> Entry:
    """One entry, checked and gzipped, or the reason why the service has none."""

    def if_present(reply: Reply) -> Entry | None:
        return None if reply.status in ABSENT else _checked(reply, identifier)

    if is_prediction(identifier):
        model = find_model(identifier, client)
        if isinstance(model, str):
            return Entry(reason=model)
        return client.fetch(model.url, lambda reply: _checked(reply, identifier))

    # The archive is moving to extended identifiers, and either spelling may be the one it knows.
    for name in pdb_spellings(identifier):
        url = filled(client.downloads.urls.pdb, name)
        if entry := client.fetch(url, if_present, expect=ABSENT):
            return entry
    return Entry(reason="not in the PDB: unknown, unreleased or withdrawn")


def _checked(reply: Reply, identifier: str) -> Entry:
    with _parsing:
        text = unpacked(reply.body)
        try:
            block = gemmi.cif.read_string(_abridged(text))[0]
        except (RuntimeError, ValueError, IndexError):
            raise ValueError("it is not a whole mmCIF file") from None
        if reason := _obsolescence(block, identifier):
            return Entry(reason=reason)
        del block
    check_entry(text, identifier)
    inflated_size = int.from_bytes(reply.body[-4:], "little")  # gzip's trailer
    packed_once = reply.body.startswith(GZIP_MAGIC) and inflated_size == len(text)
    return Entry(reply.body if packed_once else igzip.compress(text))


def _abridged(text: bytes) -> bytes:
    """The text without most of its atoms, which are slow to parse and show no more damage."""
    table = text.find(b"\n_atom_site.")
    first = text.find(b"\nATOM ", table)
    last = text.rfind(b"\nATOM ", first, text.find(b"\n#", first))
    return text[:first] + text[last:] if 0 <= table < first < last else text


def _obsolescence(block: gemmi.cif.Block, identifier: str) -> str | None:
    """A service may send the retired entry (OBSLTE), or the one that superseded it (SPRSDE)."""
    rows = block.find("_pdbx_database_PDB_obs_spr.", ["id", "?pdb_id", "?replace_pdb_id"])
    is_another = parse_identifier(block.name) not in (None, identifier)
    is_retired = not is_another and block.find_value("_pdbx_database_status.status_code") == "OBS"
    successors = []
    for row in rows:
        new, old = (row.str(index).upper().split() if row.has(index) else [] for index in (1, 2))
        if identifier in old if is_another else row.str(0) == "OBSLTE":
            is_retired = True
            successors += [name for name in new if name != "NONE"]
    if not is_retired:
        return None
    return f"obsolete: {'replaced by ' + ', '.join(successors) if successors else 'not replaced'}"
