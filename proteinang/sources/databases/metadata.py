"""What RCSB knows of an entry before it is downloaded: method, resolution and sequence clusters."""

import json
from typing import Any

from tqdm import tqdm

from proteinang.sources.databases.filters import Chain, Facts
from proteinang.sources.downloads.client import Client, Reply, unpacked
from proteinang.sources.identifiers import parse_identifier, pdb_spellings

IDS_PER_REQUEST = 300  # as RCSB's own client sends
FIELDS = """
rcsb_id
exptl { method }
rcsb_entry_info { resolution_combined }
polymer_entities {
  entity_poly { pdbx_seq_one_letter_code_can }
  rcsb_cluster_membership { cluster_id identity }
  rcsb_polymer_entity_container_identifiers { auth_asym_ids }
}
"""


def look_up_facts(chains: dict[str, set[str]], client: Client) -> dict[str, Facts | None]:
    """The facts of each entry and of its named chains; None if RCSB does not know the entry."""
    facts: dict[str, Facts | None] = dict.fromkeys(sorted(chains))
    # Those not found are asked for again by their extended identifiers.
    for extended in (False, True):
        names = [
            name.upper()
            for identifier in facts
            if not facts[identifier]
            for name in pdb_spellings(identifier)[extended : extended + 1]
        ]
        starts = range(0, len(names), IDS_PER_REQUEST)
        for start in tqdm(starts, desc="metadata", unit="request", disable=None if names else True):
            facts |= _ask(names[start : start + IDS_PER_REQUEST], chains, client, lenient=extended)
    return facts


def _ask(
    names: list[str], chains: dict[str, set[str]], client: Client, lenient: bool
) -> dict[str, Facts]:
    def parse(reply: Reply) -> dict[str, Facts]:
        content = dict(json.loads(unpacked(reply.body)))
        entries = (content.get("data") or {}).get("entries")
        # An error that is not about an identifier may have left out entries that exist.
        for error in [] if lenient else content.get("errors") or []:
            if entries is None or not any(name in str(error).upper() for name in names):
                raise ValueError(f"it reports '{str(error['message'])[:200]}'")
        if not content.keys() & {"data", "errors"}:
            raise ValueError("it has no data")
        found = {parse_identifier(entry["rcsb_id"]): entry for entry in entries or [] if entry}
        return {
            key: _facts(entry, chains[key]) for key, entry in found.items() if key and key in chains
        }

    query = f"{{ entries(entry_ids: {json.dumps(names)}) {{ {FIELDS} }} }}"
    return client.fetch(client.downloads.urls.metadata, parse, api=True, json={"query": query})


def _facts(entry: dict[str, Any], wanted: set[str]) -> Facts:
    chains = {}
    for entity in entry.get("polymer_entities") or []:
        memberships = entity.get("rcsb_cluster_membership") or []
        clusters = sorted(f"{each['identity']}:{each['cluster_id']}" for each in memberships)
        sequence = (entity.get("entity_poly") or {}).get("pdbx_seq_one_letter_code_can") or ""
        names = (entity.get("rcsb_polymer_entity_container_identifiers") or {}).get("auth_asym_ids")
        for name in sorted(wanted.intersection(names or [])):
            chains[name] = Chain(
                clusters=clusters, sequence="" if clusters else "".join(sequence.split())
            )
    resolutions = (entry.get("rcsb_entry_info") or {}).get("resolution_combined") or []
    return Facts(
        methods=[experiment["method"] for experiment in entry.get("exptl") or []],
        resolution=min(filter(None, resolutions), default=None),
        chains=chains,
    )
