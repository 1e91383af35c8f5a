"""A loopback stand-in for the PDB, AlphaFold DB, SIFTS, Rfam, CATH and RCSB's Data API.

    with StandIn() as server:
        server.add_entry("2PTN", path_to_a_structure)
        server.misbehave("2ptn", 500, "cut")        # the next two requests that hold "2ptn"
        config = {"downloads": server.downloads(tmp_path / "cache"), ...}

Everything that it makes up itself (the tables and the GraphQL replies) is synthetic: it follows
the services' documented formats, not recordings.
"""

import gzip
import json
import re
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SIFTS_HEADER = [
    "PDB", "CHAIN", "PDB_START", "PDB_END", "PFAM_ACCESSION", "PFAM_NAME",
    "AUTH_PDBRES_START", "AUTH_PDBRES_START_INS_CODE",
    "AUTH_PDBRES_END", "AUTH_PDBRES_END_INS_CODE",
]  # fmt: skip
WEB_PAGE = b"<!DOCTYPE html>\n<html><body>Down for maintenance</body></html>"


def as_mmcif(path):
    """A structure file as mmCIF text. A PDB file's label numbers count its residues from 1."""
    path = Path(path)
    if ".cif" in path.suffixes:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    import gemmi

    structure = gemmi.read_pdb(str(path), max_line_length=72)
    structure.setup_entities()
    for model in structure:
        for chain in model:
            for number, residue in enumerate(chain.get_polymer(), 1):
                residue.label_seq = number
    return structure.make_mmcif_document().as_string().encode()


class StandIn:
    def __init__(self, latency=0.0):
        self.latency = latency
        self.files = {}  # body by path
        self.metadata = {}  # GraphQL record by identifier
        self.requests = []  # (time, path, headers) in order of arrival
        self.most_at_once = 0
        self._at_once = 0
        self._faults = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.stand_in = self
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def downloads(self, cache, **options):
        """The `downloads` section of a config, with every address pointing here."""
        urls = {
            "pdb": f"{self.url}/download/{{id}}.cif.gz",
            "alphafold": f"{self.url}/api/prediction/{{accession}}",
            **{name: f"{self.url}/{name}" for name in ("pfam", "rfam", "cath", "metadata")},
        }
        return {"cache": str(cache), "urls": urls, "retries": 2, "timeout": 10, **options}

    def add_entry(self, identifier, structure, **facts):
        """Serve a structure file, or mmCIF bytes, under an identifier."""
        text = structure if isinstance(structure, bytes) else as_mmcif(structure)
        self.files[f"/download/{identifier.lower()}.cif.gz"] = gzip.compress(text, 1)
        self.describe(identifier, **facts)

    def describe(self, identifier, method="X-RAY DIFFRACTION", resolution=2.0, chains=None):
        """`chains` gives a sequence, or cluster numbers by percent identity, for each chain."""
        self.metadata[identifier.upper()] = {
            "rcsb_id": identifier.upper(),
            "exptl": [{"method": method}],
            "rcsb_entry_info": {"resolution_combined": resolution and [resolution]},
            "polymer_entities": [
                {
                    "rcsb_polymer_entity_container_identifiers": {"auth_asym_ids": [chain]},
                    "entity_poly": {
                        "pdbx_seq_one_letter_code_can": kind if isinstance(kind, str) else "X"
                    },
                    "rcsb_cluster_membership": None
                    if isinstance(kind, str)
                    else [{"identity": level, "cluster_id": kind[level]} for level in kind],
                }
                for chain, kind in (chains or {}).items()
            ],
        }

    def add_prediction(self, accession, structure):
        path = f"/files/AF-{accession}-F1-model_v6.cif"
        self.files[path] = gzip.compress(as_mmcif(structure), 1)
        record = {"uniprotAccession": accession, "cifUrl": self.url + path}
        self.files[f"/api/prediction/{accession}"] = json.dumps([record]).encode()

    def list_pfam(self, rows):
        """Rows of (accession, entry, chain, label start, label end[, author start, author end])."""
        lines = ["# synthetic", "\t".join(SIFTS_HEADER)]
        for accession, entry, chain, start, end, *author in rows:
            first, last = author or ("None", "None")
            cells = [entry.lower(), chain, start, end, accession, "name", first, "", last, ""]
            lines.append("\t".join(map(str, cells)))
        self.files["/pfam"] = gzip.compress("\n".join(lines).encode() + b"\n", 1)

    def list_rfam(self, rows):
        """Rows of (accession, entry, chain, label start, label end, is significant)."""
        line = "{}\t{}\t{}\t{}\t{}\t50.0\t1e-10\t1\t70\tf29242\t{:d}\r\n"
        self.files["/rfam"] = gzip.compress("".join(line.format(*row) for row in rows).encode(), 1)

    def list_cath(self, rows):
        """Rows of (superfamily, domain, segments), such as ("2.40.10.10", "2ptnA01", "16-27:A")."""
        lines = [f"{domain} v4_3_0 {family} {segments}\n" for family, domain, segments in rows]
        self.files["/cath"] = gzip.compress("".join(lines).encode(), 1)

    def misbehave(self, part_of_path, *faults):
        """Spoil one request per fault. A fault is a status, (status, headers), bytes to send
        instead, or "cut", "html", "empty", "half", "stall", "trickle" or "encoded"."""
        self._faults += [(part_of_path, fault) for fault in faults]

    def behave(self):
        self._faults.clear()

    def count(self, part_of_path=""):
        return sum(part_of_path in path for _, path, _ in self.requests)

    def _arrive(self, path, headers):
        with self._lock:
            self.requests.append((time.monotonic(), path, dict(headers)))
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            planned = next((each for each in self._faults if each[0] in path), None)
            if planned:
                self._faults.remove(planned)
        time.sleep(self.latency)
        with self._lock:
            self._at_once -= 1
        return planned and planned[1]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(self.server.stand_in.files.get(self.path))

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
        names = json.loads(re.search(r"entry_ids: (\[.*?\])", query)[1])
        known = self.server.stand_in.metadata
        self.answer(json.dumps({"data": {"entries": [known.get(name) for name in names]}}).encode())

    def answer(self, body):
        fault = self.server.stand_in._arrive(self.path, self.headers)
        closing = self.server.stand_in._closing
        tag = f'"{zlib.crc32(body or b"")}"'
        match fault:
            case int(status):
                self.send(status, WEB_PAGE)
            case (int(status), headers):
                self.send(status, WEB_PAGE, headers)
            case bytes():
                self.send(200, fault)
            case "html" | "empty" | "half":
                self.send(200, {"html": WEB_PAGE, "empty": b""}.get(fault, body[: len(body) // 2]))
            case "encoded":
                self.send(200, gzip.compress(body), {"Content-Encoding": "gzip"})
            case "cut" | "stall" | "trickle":
                self.send(200, body[:10], length=len(body))
                if fault == "stall":
                    closing.wait(60)
                for at in range(10, len(body) if fault == "trickle" else 0):
                    if closing.wait(0.05):
                        break
                    self.wfile.write(body[at : at + 1])
                self.close_connection = True
            case None if body is None:
                self.send(404, b"{}")
            case None if self.headers["If-None-Match"] == tag:
                self.send(304, b"")
            case None:
                self.send(200, body, {"ETag": tag})

    def send(self, status, body, headers=None, length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
