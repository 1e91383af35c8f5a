import gzip
import json
import random
from datetime import date, timedelta
from itertools import compress

import pytest

from proteinang.errors import UserError
from proteinang.sources.downloads.client import DownloadError
from proteinang.sources.ranges import within
from proteinang.store.summaries import read_summary
from proteinang.structures import residue_table


def members(candidates):
    return [f"{c.structure}:{c.chain}:{c.residues}" for c in candidates if not c.reason]


def test_pfam_domains_have_label_numbers(stages, server):
    server.list_pfam(
        [
            ("PF00089", "2PTN", "A", 1, 216, 16, 238),
            ("PF00089", "2PTN", "A", 1, 216, 16, 238),
            ("PF00089", "1e10", "a", 5, 90),
            ("PF00089", "1e10", "a", 95, 180),
            ("PF00089", "pdb_10001abc", "NA", 5, 90),
            ("PF00042", "101M", "A", 7, 113),
        ]
    )
    found = stages.members(pfam="PF00089")
    assert members(found) == [
        "1E10:a:5-90",
        "1E10:a:95-180",
        "2PTN:A:1-216",
        "pdb_10001abc:NA:5-90",
    ]
    assert {each.numbering for each in found} == {"label"}
    assert server.count() == 1
    with pytest.raises(UserError, match="no PDB entry is listed for PF99999"):
        stages.members(pfam="PF99999")


@pytest.mark.parametrize(("shift", "numbering"), [(0, "author"), (15, "label")])
def test_sifts_positions_are_cross_checked(stages, server, shift, numbering):
    rows = [("PF00001", f"1{n:03}", "A", 5, 90, 5, 90) for n in range(300)]
    server.list_pfam([*rows, ("PF00001", "2PTN", "A", 1, 9, 1 + shift, 9 + shift)])
    assert {each.numbering for each in stages.members(pfam="PF00001")} == {numbering}


def test_rfam_keeps_significant_forward_matches(stages, server):
    server.list_rfam(
        [
            ("RF00059", "2gdi", "X", 3, 78, True),
            ("RF00059", "1ffk", "0", 9, 144, False),
            ("RF00059", "6v5b", "D", 92, 12, True),
        ]
    )
    assert members(stages.members(rfam="RF00059")) == ["2GDI:X:3-78"]
    server.files["/rfam"] = b"rfam_acc\tpdb_id\nRF00005\t1ehz\tA\t1\t73\t65\t1e-15\t1\t71\tf29242"
    assert members(stages.members(rfam="RF00005")) == ["1EHZ:A:1-73"]


def test_cath_domains_have_author_numbers(stages, server):
    server.list_cath(
        [
            ("3.40.30.10", "10gsA01", "2-78:A,187-208:A"),
            ("3.40.30.10", "1abcB00", "-3-56A:B"),
            ("3.40.30.10", "2abcA01", "1-50:A,1-20:B"),
            ("3.40.30.10", "3abcA01", "1002-263:A"),
            ("3.40.30.100", "4abcA01", "1-50:A"),
            ("13.40.30.10", "5abcA01", "1-50:A"),
        ]
    )
    found = stages.members(cath="3.40.30.10")
    assert members(found) == ["10GS:A:2-78,187-208", "1ABC:B:-3-56A", "3ABC:A:1002-263"]
    assert {(each.numbering, each.in_file_order) for each in found} == {("author", True)}
    assert "spans chains" in found[2].reason


@pytest.mark.parametrize(
    ("text", "kept"),
    [("1-3", "1 2 1002 3"), ("1002-3A", "1002 3 3A"), ("3A-9", "3A 4"), ("0-2", "1 2")],
)
def test_cath_ranges_run_in_file_order(text, kept):
    numbers, icodes = [1, 2, 1002, 3, 3, 4], ["", "", "", "", "A", ""]
    names = [f"{number}{icode}" for number, icode in zip(numbers, icodes, strict=True)]
    assert list(compress(names, within(text, numbers, icodes, in_file_order=True))) == kept.split()


def test_the_real_cath_table_cuts_a_real_entry(stages, server, shared_services, shared_data):
    server.files["/cath"] = table = (shared_services / "cath-b-2020.gz").read_bytes()
    found = stages.members(cath="3.90.70.10")
    assert len(found) == gzip.decompress(table).count(b" 3.90.70.10 ")
    assert not any(each.reason for each in found)
    [domain] = [each for each in found if each.structure == "1VSN"]
    chain = residue_table(shared_data / "corpus/1vsn.pdb.gz").filter(chain="A")
    numbers, icodes = chain["resnum"].to_list(), chain["icode"].to_list()
    assert all(within(domain.residues, numbers, icodes, domain.in_file_order))
    assert within(domain.residues, numbers, icodes).count(False) == 8  # numbered from 1001


def test_the_real_rfam_table(stages, server, shared_services):
    server.files["/rfam"] = table = (
        shared_services / "rfam_pdb_full_region_2025-09.txt.gz"
    ).read_bytes()
    rows = [line.split() for line in gzip.decompress(table).decode().splitlines()]
    expected = {
        f"{entry.upper()}:{chain}:{start}-{end}"
        for family, entry, chain, start, end, *_, significant in rows
        if (family, significant) == ("RF00005", "1")
    }
    assert len(expected) > 1000 and set(members(stages.members(rfam="RF00005"))) == expected


def test_the_recorded_rfam_table_cuts_a_real_entry(stages, server, shared_services, shared_data):
    table = (shared_services / "rfam_pdb_full_region_excerpt.txt").read_bytes()
    server.files["/rfam"] = table
    server.add_entry("1Y26", shared_data / "corpus/1y26.cif.gz")
    found = stages.fetch(rfam="RF00167")
    rows = [line.split() for line in table.splitlines()]
    assert len(found) == sum(row[0] == b"RF00167" and row[-1] == b"1" for row in rows)

    [riboswitch] = [each for each in found if not each.reason]
    residues = residue_table(riboswitch.path)
    labels = residues["label_seq"].to_list()
    cut = residues.filter(within(riboswitch.residues, labels, [""] * len(labels)))
    assert (riboswitch.numbering, cut["resnum"][0], cut["resnum"][-1]) == ("label", 15, 81)
    with pytest.raises(UserError, match="no PDB entry"):
        stages.members(rfam="RF01959")  # matches E. coli's rRNA, but loses to the bacterial family


@pytest.mark.parametrize("fault", ["html", "empty", "half", "cut", 404, b"a\tb\n"])
@pytest.mark.parametrize("family", [{"pfam": "PF00001"}, {"rfam": "RF00001"}, {"cath": "1.1.1.1"}])
def test_a_bad_table_is_a_failure_not_an_empty_family(stages, server, family, fault):
    server.list_pfam([("PF00001", "1AAA", "A", 1, 9)])
    server.list_rfam([("RF00001", "1aaa", "A", 1, 9, True)])
    server.list_cath([("1.1.1.1", "1aaaA00", "1-9:A")])
    stages.options["retries"] = 0
    server.misbehave("/", fault)
    with pytest.raises(DownloadError):
        stages.members(**family)
    assert members(stages.members(**family)) == ["1AAA:A:1-9"]


def test_the_list_stays_until_it_is_refreshed(stages, server):
    def grow(count):
        server.list_pfam([("PF00001", f"{n + 1}AAA", "A", 1, 9) for n in range(count)])

    def size(**keys):
        return len(stages.members(pfam="PF00001", **keys))

    today = date.today()
    grow(1)
    assert size() == 1
    assert str(today) in read_summary(stages.folder, "members")["notes"][0]
    grow(2)
    assert (
        size() == size(refresh_after="2020-01-01") == size(refresh_after=today + timedelta(2)) == 1
    )
    assert server.count() == 1
    assert size(refresh_after=today) == 2
    grow(3)
    assert size(refresh_after=today) == size() == 2

    saved = stages.folder / "resolved.json"
    saved.write_text(saved.read_text().replace(str(today), "2020-01-01"))
    assert size() == 2 and size(refresh_after="2020-01-02") == 3
    saved.write_text("[]")
    with pytest.raises(UserError, match="damaged"):
        size()


def test_families_share_a_table_also_offline(stages, server):
    server.list_pfam([(f"PF0000{n}", f"{n}AAA", "A", 1, 9) for n in (1, 2, 3)])
    stages.options["offline"] = True
    with pytest.raises(DownloadError, match="offline is set"):
        stages.members(pfam="PF00001")
    stages.options["offline"] = False
    stages.members(pfam="PF00001")
    assert members(stages.members(pfam="PF00002")) == ["2AAA:A:1-9"]
    assert ["If-None-Match" in headers for *_, headers in server.requests] == [False, True]
    stages.options["offline"] = True
    assert members(stages.members(pfam="PF00003")) == ["3AAA:A:1-9"] and server.count() == 2


@pytest.fixture
def mixed(server, loop):
    server.add_entry("1AAA", loop, resolution=2.0)
    server.add_entry("2AAA", loop, resolution=2.01)
    server.add_entry("3AAA", loop, method="SOLUTION NMR", resolution=None)
    server.add_entry("pdb_00004aaa", loop, method="ELECTRON MICROSCOPY", resolution=1.9)
    server.list_pfam([("PF00001", f"{n}AAA", "A", 1, 9) for n in range(1, 6)])


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"max_resolution": 2}, "14"),
        ({"methods": "x-ray"}, "12"),
        ({"methods": ["nmr", "x-ray"], "max_resolution": 2}, "13"),
    ],
)
def test_filters_come_before_downloads(stages, server, mixed, filters, kept):
    reasons = stages.reasons(pfam="PF00001", **filters)
    assert "".join(name[0] for name in reasons if not reasons[name]) == kept
    assert "no record" in reasons["5AAA"]
    assert {path[-11] for _, path, _ in server.requests if "download" in path} == set(kept)


def test_a_changed_filter_uses_the_saved_metadata(stages, server, mixed):
    assert "2.01 Å" in stages.members(pfam="PF00001", max_resolution=2)[1].reason
    asked = server.count()
    assert len(members(stages.members(pfam="PF00001", max_resolution=3))) == 3
    assert server.count() == asked


@pytest.mark.parametrize("data", [None, {"entries": [None]}])
def test_a_graphql_error_excludes_nothing(stages, server, mixed, data):
    reply = json.dumps({"data": data, "errors": [{"message": "backend timed out"}]}).encode()
    server.misbehave("metadata", *[reply] * 3)
    with pytest.raises(DownloadError, match="backend timed out"):
        stages.members(pfam="PF00001", max_resolution=2)
    assert len(members(stages.members(pfam="PF00001", max_resolution=2))) == 2
    assert server.count("/pfam") == 1


def test_metadata_is_asked_for_in_pages(stages, server):
    names = [f"1{n:03}" for n in range(700)]
    for name in names:
        server.describe(name)
    assert len(members(stages.members(structures=names, max_resolution=3))) == 700
    assert server.count() == 3


def test_offline_filters_read_the_mirror(stages, server, loop, touch):
    for name, resolution in [("1aaa", b"1.5"), ("2aaa", b"3.5")]:
        refinement = b"_refine.pdbx_refine_id x\n_refine.ls_d_res_high %s\n" % resolution
        touch(f"m/{name}.cif", content=loop + refinement)
    stages.options |= {"mirror": "m", "offline": True}
    reasons = stages.reasons(structures=["1AAA", "2AAA"], max_resolution=2)
    assert reasons["1AAA"] is None and "3.5 Å" in reasons["2AAA"]


def test_the_cap_spreads_over_clusters_then_entries(stages, server):
    entries = {  # resolution, and the clusters at 30% and 90% identity
        "1AAA": (1.0, 1, 1),
        "2AAA": (1.1, 1, 1),
        "3AAA": (2.5, 1, 2),
        "4AAA": (2.9, 2, 3),
        "5AAA": (2.8, 2, 3),
    }
    for name, (resolution, far, near) in entries.items():
        server.describe(
            name, resolution=resolution, chains={chain: {30: far, 90: near} for chain in "AB"}
        )
    server.list_pfam([("PF00001", name, chain, 1, 9) for name in entries for chain in "AB"])

    def kept(size, **keys):
        found = stages.members(pfam="PF00001", max_members=size, **keys)
        return " ".join(each.structure[0] + each.chain for each in found if not each.reason)

    stages.members(pfam="PF00001")
    stages.options["offline"] = True
    with pytest.raises(DownloadError, match="offline is set"):
        kept(2)
    stages.options["offline"] = False
    assert kept(2) == "1A 5A"
    stages.options["offline"] = True
    assert kept(3) == "1A 3A 5A"
    assert kept(5) == "1A 2A 3A 4A 5A"
    assert kept(2, reference="2aaa:B") == "2B 5A"
    assert kept(1, structures="9AAA:C") == "1A 9C"
    assert kept(2, max_resolution=2.6) == "1A 3A"


def test_the_cap_tells_rnas_apart_by_the_domains_sequence(stages, server):
    rng = random.Random(0)
    kinds = ["".join(rng.choices("ACGU", k=80)) for _ in range(4)]
    kind_of = {f"1{n:03}": max(0, n - 46) for n in range(50)}
    for name, kind in kind_of.items():
        mutant = list(kinds[kind])
        mutant[rng.randrange(80)] = rng.choice("ACGU")
        server.describe(name, chains={"A": "".join(mutant + rng.choices("ACGU", k=400))})
    server.list_rfam([("RF00001", name, "A", 1, 80, True) for name in kind_of])
    found = stages.members(rfam="RF00001", max_members=4)
    assert sorted(kind_of[each.structure] for each in found if not each.reason) == [0, 1, 2, 3]
