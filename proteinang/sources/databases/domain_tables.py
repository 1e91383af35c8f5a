"""Keeps the databases' tables in the cache, and downloads one again only if it has changed."""

import json
from datetime import date

from filelock import FileLock

from proteinang.sources.databases.domains import Domain, read_domains
from proteinang.sources.downloads.cache import Cache
from proteinang.sources.downloads.client import UNCHANGED, Client, DownloadError, Reply, unpacked
from proteinang.store.atomic import atomic_path, write_json

CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def look_up_domains(database: str, accession: str, cache: Cache) -> tuple[list[Domain], date]:
    """A family's domains, and the day on which the table was last known to be current."""
    url = getattr(cache.downloads.urls, database)
    table = cache.table(database)
    note = table.with_suffix(".json")

    def domains_in(content: bytes) -> list[Domain]:
        return read_domains(database, unpacked(content), accession)

    if cache.downloads.offline:
        if not (table.is_file() and note.is_file()):
            raise DownloadError(
                f"downloads.offline is set, but the cache ({cache.folder}) lacks {url}, which "
                f"lists the members of {accession}; run once with a network"
            )
        checked = json.loads(note.read_bytes())["checked"]
        return domains_in(table.read_bytes()), date.fromisoformat(checked)

    def parse(reply: Reply) -> tuple[Reply, list[Domain]]:
        return reply, domains_in(table.read_bytes() if reply.status == UNCHANGED else reply.body)

    with FileLock(cache.lock(database)):
        held = table.is_file() and note.is_file()
        conditions = json.loads(note.read_bytes())["conditions"] if held else {}
        reply, domains = Client(cache.downloads).fetch(
            url,
            parse,
            expect=(UNCHANGED,) if conditions else (),
            progress=database,
            headers=conditions,
        )
        if reply.status != UNCHANGED:
            with atomic_path(table) as scratch:
                scratch.write_bytes(reply.body)
            conditions = {
                CONDITIONS[key]: reply.headers[key] for key in CONDITIONS if key in reply.headers
            }
        write_json({"url": url, "checked": str(date.today()), "conditions": conditions}, note)
    return domains, date.today()
