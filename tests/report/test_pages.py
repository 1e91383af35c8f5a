"""The pages, in a real browser."""

import csv
import random
import re
from xml.etree import ElementTree

import gemmi
import pytest
from playwright.sync_api import expect

from proteinang.store.schemas.fit import POSITIONS
from tests.workflow.project import PROTEASES, Project

HOSTILE = "<script>document.title='owned'</script><b>x"
FORMULA = "=cmd|' /C calc'!A0"
expect.set_options(timeout=60_000)


def drawn(page, name):
    figure = page.locator(f"[data-figure={name}]")
    figure.scroll_into_view_if_needed()
    page.wait_for_selector(f"[data-figure={name}][data-drawn]")
    return figure


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_text()


def use_everything(page):
    for name in page.eval_on_selector_all("figure", "all => all.map(f => f.dataset.figure)"):
        menu = drawn(page, name).locator("select")
        if menu.is_visible():
            menu.select_option(index=menu.locator("option").count() - 1)
    for table in page.locator("[data-table]").all():
        table.locator("summary").click()
        expect(table.locator("tbody tr").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    text = page.inner_text("main")
    assert not [word for word in ("undefined", "NaN", "null ", "[object") if word in text]


def write_scrambled(source, path):
    structure = gemmi.read_structure(str(source))
    chain = structure[0][0]
    names = random.Random(1).sample([residue.name for residue in chain], len(chain))
    for residue, name in zip(chain, names, strict=True):
        residue.name = name
    structure.write_minimal_pdb(str(path))


@pytest.fixture(scope="module")
def unusual_families(built_once):
    def build(folder):
        project = Project(folder)
        project.add_family("single", PROTEASES[:1])
        names = [HOSTILE, FORMULA, "c", "d"]
        with (folder / "named.csv").open("w", newline="") as sheet:
            rows = zip(PROTEASES, names, [HOSTILE, HOSTILE, "b", "b"], strict=False)
            csv.writer(sheet).writerows([("structure", "name", "group"), *rows])
        project.config["families"]["named"] = {"members": "named.csv", "reference": HOSTILE}
        write_scrambled(PROTEASES[1], folder / "scrambled.pdb")
        project.config["families"]["unrelated"] = {"structures": ["single", "scrambled.pdb"]}
        project.run()

    return built_once("unusual families", build) / "results"


@pytest.mark.parametrize(
    ("family", "width"),
    [("serine_proteases", 1280), ("tetraloops", 390), ("mir20b_nmr", 1280), ("peptide", 390)],
)
def test_every_figure_and_table_works(open_page, example_run, family, width):
    use_everything(open_page(example_run / "results" / family / "report.html", width))


def test_a_single_structure_claims_no_variation(open_page, unusual_families):
    page = open_page(unusual_families / "single/report.html")
    use_everything(page)
    expect(page.locator("#findings")).to_contain_text("Too few structures")


def test_unrelated_proteins_get_pooled_results(open_page, unusual_families):
    page = open_page(unusual_families / "unrelated/report.html")
    use_everything(page)
    expect(page.locator("#findings")).to_contain_text("Not one family")
    expect(page.locator("#findings")).not_to_contain_text("nothing independent")
    expect(page.locator("[data-table='form.tsv']")).to_have_count(0)


def test_a_simulation_shows_its_neighbours_couplings(open_page, example_run):
    page = open_page(example_run / "results/peptide/report.html")
    expect(drawn(page, "couplings").locator(".point").first).to_be_attached()


def test_from_a_finding_to_its_members(open_page, example_run):
    folder = example_run / "results/serine_proteases"
    page = open_page(folder / "report.html")
    page.locator("#findings a", has_text="D194").first.click()
    expect(page.locator("#position-modes h3")).to_contain_text("D194")
    plot = drawn(page, "ramachandran")
    plot.locator(".scatterlayer .trace").last.locator(".point").first.hover(force=True)
    expect(plot.locator(".hoverlayer")).to_contain_text(re.compile("1(GVL|MZA|QRZ)"))
    image = saved(page, plot.get_by_text("Save SVG"))
    assert ElementTree.fromstring(image).tag.endswith("svg")

    track = drawn(page, "variation")
    track.locator(".nsewdrag").click(position={"x": 100, "y": 150}, force=True)
    expect(page.locator("#position-modes h3")).not_to_contain_text("D194")

    table = page.locator("[data-table='positions.tsv']")
    table.locator("summary").click()
    for _ in range(2):
        table.get_by_role("button", name="variation", exact=True).or_(
            table.locator("th[aria-sort] button")
        ).click()
    widest = POSITIONS.read(folder).drop_nulls("variation").sort("variation")["variation"][-1]
    assert f"{widest:.4g}" in table.locator("tbody tr").first.inner_text()


def test_names_stay_text(open_page, unusual_families):
    page = open_page(unusual_families / "named/report.html")
    use_everything(page)
    assert page.title() == "named · proteinang"
    expect(page.locator("header")).to_contain_text(HOSTILE)
    page.select_option("#chooser select", label="D102")
    expect(drawn(page, "ramachandran").locator(".legend")).to_contain_text(HOSTILE)
    members = page.locator("[data-table='members.tsv']")
    expect(members).to_contain_text(HOSTILE)
    stored = (unusual_families / "named/members.tsv").read_text()
    for text in (saved(page, members.get_by_text("Save data")), stored):
        assert f"\n'{FORMULA}\t" in text


def test_the_index_sorts_and_leads_to_reports(open_page, example_run):
    page = open_page(example_run / "results/index.html", 390)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name="Members").click()
    names = page.locator("tbody a").all_inner_texts()
    assert names == ["mir20b_nmr", "peptide", "tetraloops", "serine_proteases"]
    page.get_by_text("tetraloops").click()
    expect(page.locator("h1")).to_have_text("tetraloops")
