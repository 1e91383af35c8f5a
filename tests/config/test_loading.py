import pytest

from proteinang.config.loading import load_settings
from proteinang.errors import UserError

CLEAN = "families:\n  a:\n    structures: [x.pdb, 2PTN]\n"


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8", **overrides):
        (tmp_path / "my.yaml").write_bytes(text.encode(encoding))
        return load_settings([tmp_path / "my.yaml"], overrides)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "# note\n\n---\n" + CLEAN + "\nfit:\n\n",
        "families:\n  a:\n    structures:\n      - x.pdb\n      - '2PTN'\n      -\n",
        '{"families": {"a": {"structures": ["x.pdb", "2PTN"]}}}',
    ],
)
def test_files_as_editors_save_them(load, text):
    assert load(text).of_family("a") == load(CLEAN).of_family("a")


def test_text_that_looks_like_a_number_stays_text(load):
    settings = load("families:\n  2024: {structures: [1e10, 0123, 1E05], reference: 1_0}")
    assert settings.families["2024"].structures == ("1e10", "0123", "1E05")
    assert settings.families["2024"].reference == "1_0"


def test_paths_may_look_like_numbers_or_homes(load):
    settings = load(CLEAN + "    members: ~draft.csv", output=2024)
    assert (settings.output, settings.families["a"].members.name) == ("2024", "~draft.csv")


def test_a_family_overrides_single_options(load):
    settings = load(CLEAN + "    report: {top: 3}\nreport: {top: 5, title: T}", output="out")
    assert settings.of_family("a")["report"] == {"title": "T", "top": 3}
    assert settings.output == "out"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "ouptut: x", "unknown key 'ouptut'; did you mean 'output'?"),
        (CLEAN + "report: {Title: x}", "report: unknown key 'Title'; did you mean 'title'?"),
        (CLEAN + "report: {top: many}", "report.top: Input should be a valid integer"),
        (CLEAN + "  a: {pfam: PF00089}", "'a' is repeated"),
        (CLEAN + "  A: {pfam: PF00089}", "only in case"),
        (CLEAN + "output: '{x}'", "braces"),
        (CLEAN.replace("  a:", "\ta:"), "line 2"),
        ("", "top level"),
        (CLEAN + "output:", "output: it has no value"),
        (CLEAN + "extract: {stop_ps: inf}", "extract.stop_ps: Input should be a finite number"),
        (CLEAN + "    refresh_after: 01/02/2027", "year-month-day"),
        ("families: {a: data/*.pdb}", "families.a: expected 'key: value' pairs, not 'data/*.pdb'"),
        ("families: [a]", "families: expected a line for each"),
        (CLEAN + f"output: {__file__}/results", "is a file, not a folder"),
        ("output: x", "families: Field required"),
        *(
            (CLEAN.replace("  a:", f'  "{name}":'), "cannot name a family")
            for name in ("..", "../x", "a/b", "it's", "$(x)", "index.html", "-x", "a ")
        ),
    ],
)
def test_mistakes_name_the_file_and_the_cause(load, text, message):
    with pytest.raises(UserError, match=r"my\.yaml") as error:
        load(text)
    assert message in str(error.value)
