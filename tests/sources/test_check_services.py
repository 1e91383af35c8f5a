"""The command, against synthetic stand-ins for the entries that it asks about."""

import json
from pathlib import Path

import pytest

from tests.sources.stand_in import as_mmcif


@pytest.fixture
def check(server, example_data, proteinang_command, loop):
    trypsin = as_mmcif(example_data / "serine_proteases/1A0J_A.pdb.gz")  # label 1 is residue 16
    server.add_entry("101M", trypsin, chains={"A": {30: 1}})
    server.add_entry("1Y26", trypsin, chains={"X": "ACGU"})
    server.add_entry("10GS", trypsin)
    server.files["/model"] = loop + b"_ma_target_ref_db_details.db_accession P05067\n"
    server.files["/api/prediction/P05067"] = b'[{"uniprotAccession": "P05067", "cifUrl": "/model"}]'
    server.list_pfam([("PF00042", "101M", "A", 1, 100, 16, 118)])
    server.list_rfam([("RF00167", "1y26", "A", 3, 69, True)])
    server.list_cath([("3.40.30.10", "10gsA01", "16-78:A")])
    Path("config.yaml").write_text(json.dumps({"downloads": server.downloads("cache", retries=0)}))

    def failures(status):
        done = proteinang_command("check-services", "--configfile", "config.yaml", status=status)
        lines = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
        assert len(lines) == 6 and not Path("cache").exists()
        return {service: finding for verdict, service, finding in lines if verdict != "ok"}

    return failures


def test_sound_services_pass(check):
    assert check(status=0) == {}


def test_each_changed_service_is_named(check, server, loop):
    server.add_entry("1HHB", loop)
    server.misbehave("prediction", 403)
    server.list_pfam([("PF00042", "101M", "A", 2, 100, 16, 118)])
    server.list_cath([("3.40.30.10", "10gsA01", "1-78:A")])
    server.describe("101M")
    causes = {
        "pdb": "as if it were current",
        "alphafold": "403",
        "pfam": "is residue 17, not 16",
        "cath": "are not residues",
        "metadata": "no sequence clusters",
    }
    failures = check(status=1)
    assert failures.keys() == causes.keys()
    assert all(causes[service] in failures[service] for service in causes)
