"""Downloads PDB entries and AlphaFold models into the cache."""

import json
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urljoin

import gemmi
from filelock import FileLock
from isal import igzip
from tqdm import tqdm

from proteinang.config.downloads import Urls
from proteinang.sources.cache import Cache, Outcome, filled
from proteinang.sources.client import ABSENT, GZIP_MAGIC, Client, DownloadError, Reply, unpacked
from proteinang.sources.identifiers import is_prediction, pdb_spellings

# This many failures mean that the service is down: stop, rather than retry every entry.
MOST_FAILURES = 3
ALPHAFOLD_API = "/api/prediction"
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
    if is_prediction(identifier):
        return _fetch_prediction(identifier.removeprefix("AF-"), client)

    def if_present(reply: Reply) -> Entry | None:
        return None if reply.status in ABSENT else _checked(reply)

    # The archive is moving to extended identifiers, and either spelling may be the one it knows.
    for name in pdb_spellings(identifier):
        url = filled(client.downloads.urls.pdb, name)
        if entry := client.fetch(url, if_present, expect=ABSENT):
            return entry
    return Entry(reason="not in the PDB: unknown, unreleased or withdrawn")


def _fetch_prediction(accession: str, client: Client) -> Entry:
    api = client.downloads.urls.alphafold.replace("{accession}", accession)
    url = client.fetch(
        api, lambda reply: _model_url(reply, accession), expect=(400, *ABSENT), api=True
    )
    if url is None:
        return Entry(reason="AlphaFold DB has no model of this accession")
    official, chosen = (text.partition(ALPHAFOLD_API)[0] for text in (Urls().alphafold, api))
    if url.startswith(f"{official}/"):  # a proxy passes on the official addresses of the files
        root = chosen if ALPHAFOLD_API in api else urljoin(api, "/").rstrip("/")
        url = root + url.removeprefix(official)
    return client.fetch(urljoin(api, url), _checked)


def _model_url(reply: Reply, accession: str) -> str | None:
    """The reply also lists isoforms, fragments and complexes, in no dependable order."""
    if reply.status != 200:
        return None
    models = [
        (
            model.get("modelEntityId") != f"AF-{accession}-F1",
            model.get("sequenceStart", 1) - model.get("sequenceEnd", 1),
            str(model["cifUrl"]),
        )
        for model in json.loads(unpacked(reply.body))
        if model["uniprotAccession"] == accession and not model.get("isComplex")
    ]
    return min(models)[-1] if models else None


def _checked(reply: Reply) -> Entry:
    with _parsing:
        text = unpacked(reply.body)
        try:
            block = gemmi.cif.read_string(_abridged(text))[0]
        except (RuntimeError, ValueError, IndexError):
            raise ValueError("it is not a whole mmCIF file") from None
        if reason := _obsolescence(block):
            return Entry(reason=reason)
        if not any(map(block.find_values, ("_atom_site.Cartn_x", "_ihm_sphere_obj_site.id"))):
            raise ValueError("it has no coordinates")
        del block
    inflated_size = int.from_bytes(reply.body[-4:], "little")  # gzip's trailer
    packed_once = reply.body.startswith(GZIP_MAGIC) and inflated_size == len(text)
    return Entry(reply.body if packed_once else igzip.compress(text))


def _abridged(text: bytes) -> bytes:
    """Without most atoms, which are slow to parse: a cut or a wrong file shows elsewhere."""
    table = text.find(b"\n_atom_site.")
    first = text.find(b"\nATOM ", table)
    last = text.rfind(b"\nATOM ", first, text.find(b"\n#", first))
    return text[:first] + text[last:] if 0 <= table < first < last else text


def _obsolescence(block: gemmi.cif.Block) -> str | None:
    """A replacement carries the same table, with SPRSDE in place of OBSLTE."""
    rows = block.find("_pdbx_database_PDB_obs_spr.", ["id", "?pdb_id"])
    successors = [row.str(1) if row.has(1) else "" for row in rows if row.str(0) == "OBSLTE"]
    if not successors and block.find_value("_pdbx_database_status.status_code") != "OBS":
        return None
    named = [name for text in successors for name in text.upper().split() if name != "NONE"]
    return f"obsolete: replaced by {', '.join(named)}" if named else "obsolete: not replaced"
