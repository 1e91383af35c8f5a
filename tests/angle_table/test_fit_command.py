import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from proteinang import MultivariateVonMises, VonMisesMixture
from proteinang.angle_table import load_mixture
from proteinang.cli.main import main
from proteinang.errors import UserError

THETA = MultivariateVonMises([-1.1, 3.0], [20, 10], -6).sample(120, 0)
DEGREES = pl.DataFrame(np.degrees(THETA), schema=["phi", "psi"])


@pytest.fixture
def fit(tmp_path):
    """Fit one component to a table: the model's JSON, or the message if `status` is not 0."""

    def run(table, *options, status=0):
        path, output = tmp_path / "angles.csv", tmp_path / "model.json"
        path.write_text(table if isinstance(table, str) else table.write_csv())
        args = ["fit", path, "--angles", "phi,psi", "--components", 1, "-o", output, *options]
        done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output if status else json.loads(output.read_text())

    return run


def test_the_model_is_the_librarys_and_loads(fit, tmp_path):
    content, expected = fit(DEGREES), VonMisesMixture.fit(THETA, 1)
    assert (content["kind"], content["angles"], content["n"]) == ("mixture", ["phi", "psi"], 120)
    assert_allclose(content["se"]["kappa"], expected.se.kappa, rtol=1e-4)
    loaded = load_mixture(tmp_path / "model.json")
    assert_allclose(loaded.logpdf(THETA), expected.model.logpdf(THETA), atol=1e-4)
    (tmp_path / "model.json").write_text(json.dumps(content | {"kappa": [1]}))
    with pytest.raises(UserError, match=r"model\.json.*shapes"):
        load_mixture(tmp_path / "model.json")


def test_units_ranges_and_spreadsheets_give_one_model(fit):
    european = "Angles\n\n" + DEGREES.rename(str.upper).write_csv(separator=";", decimal_comma=True)
    radians = pl.DataFrame(THETA % (2 * np.pi), schema=["phi", "psi"])
    for content in (fit(european), fit(DEGREES % 360), fit(radians, "--radians")):
        assert_allclose(content["kappa"], fit(DEGREES)["kappa"], rtol=1e-4)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (DEGREES / 60, [], "looks like radians; add --radians"),
        (DEGREES, ["--radians"], "look like degrees"),
        (DEGREES.with_columns(pl.col("psi") / 60), [], "give all columns one unit"),
        ("phi,psi\n-60,999\n", [], "row 2, column psi: '999.0' is beyond ±360°"),
        ("phi,psi\n-60,\n", [], "column psi has no values"),
        ("phi,psi\n", [], "has no values"),
        (DEGREES, ["--angles", "phi,omega"], "no column 'omega'; it has phi, psi"),
        (DEGREES, ["--angles", "phi,PHI"], "each column once"),
        (DEGREES, ["--clusters", "crystal"], "no column 'crystal'"),
        (DEGREES.with_columns(w=-1), ["--weights", "w"], "negative weight"),
        (DEGREES.with_columns(w=0), ["--weights", "w"], "no usable rows"),
        (DEGREES.with_columns(w=None), ["--weights", "w"], "empty cell"),
    ],
)
def test_mistakes_are_named(fit, tmp_path, table, options, message):
    assert message in fit(table, *options, status=2)
    assert not (tmp_path / "model.json").exists()


def test_the_input_is_never_overwritten(fit, tmp_path):
    assert "also an input" in fit(DEGREES, "-o", tmp_path / "angles.csv", status=2)


def test_small_degrees_can_be_insisted_on(fit):
    assert fit(DEGREES / 60, "--degrees")["kappa"][0][0] > 1e4


def test_360_is_missing_only_among_signed_angles(fit):
    marked = fit(DEGREES.write_csv() + "360,170\n")
    assert_allclose(marked["kappa"], fit(DEGREES.write_csv() + ",170\n")["kappa"])
    assert "Took 360" in marked["notes"][0]
    assert fit((DEGREES % 360).write_csv() + "360,170\n")["notes"][:-1] == []


def test_one_row_has_a_status_and_null_errors(fit):
    content = fit("phi,psi\n-60,-45\n")
    assert (content["status"], content["se"]["mu"]) == ("too few observations", [[None, None]])


@pytest.mark.parametrize("copy", ["model", "chain"])
@pytest.mark.parametrize("structures", [1, 12])
def test_repeated_models_and_chains_change_nothing(fit, copy, structures):
    single = DEGREES.with_row_index("resnum").with_columns(structure=pl.col("resnum") % structures)
    first = single.filter(pl.col("structure") == 0)
    repeated = pl.concat(
        table.with_columns(pl.lit(number).alias(copy))
        for number, table in enumerate([single] + [first] * 8)
    )
    once, often = fit(single), fit(repeated)
    assert often["independent_units"] == (120 if structures == 1 else 12)
    assert_allclose(often["kappa"], once["kappa"], rtol=1e-3)
    assert_allclose(often["se"]["mu"], once["se"]["mu"], rtol=1e-3)
    assert fit(repeated, "--independent")["independent_units"] == len(repeated)


def test_residue_numbers_of_unnamed_proteins_are_not_copies(fit):
    content = fit(DEGREES.with_columns(resnum=np.arange(120) ** 2 % 17))
    assert (content["unit"], content["kappa"]) == ("rows", fit(DEGREES)["kappa"])


def test_a_trajectory_is_cut_into_blocks_in_any_order_of_rows(fit):
    slow = pl.DataFrame(np.degrees(np.repeat(THETA, 10, axis=0)), schema=["phi", "psi"])
    slow = slow.with_row_index("model", offset=1).with_columns(resnum=2)
    content = fit(slow.sample(fraction=1, shuffle=True, seed=0))
    assert (content["unit"], content["status"]) == ("blocks of time", "ok")
    assert_allclose(content["se"]["mu"], fit(DEGREES)["se"]["mu"], rtol=0.4)
    short = fit(slow.with_columns(pl.col("phi").sort()))
    assert (short["status"], short["se"]["weights"]) == ("run too short", [None])


def test_unreliable_residues_and_their_neighbours_are_left_out(fit):
    table = DEGREES.with_row_index("resnum")
    marked = pl.when(pl.col("resnum") == 50).then(pl.lit("unobserved"))
    assert fit(table.with_columns(unreliable=marked))["n"] == 117


@pytest.mark.parametrize("suffix", ["tsv", "parquet"])
def test_fits_what_extract_writes(proteinang_command, example_data, tmp_path, suffix):
    table, model = tmp_path / f"torsions.{suffix}", tmp_path / "model.json"
    proteinang_command("extract", example_data / "2n82.pdb.gz", "-o", table)
    done = proteinang_command("fit", table, "--angles", "phi,psi", "--components", 3, "-o", model)
    assert "residues" in done.stdout
    means = np.degrees(load_mixture(model).mu)
    assert np.abs(means - [-63, -40]).max(axis=1).min() < 15  # the α helix


def test_clusters_change_the_errors_and_not_the_weight_of_an_ensemble(fit):
    residues = DEGREES.with_columns(
        structure=np.arange(120) // 10, resnum=np.arange(120) % 10, fold=np.arange(120) // 20
    )
    copies = [residues.head(10).with_columns(model=model) for model in range(2, 21)]
    table = pl.concat([residues.with_columns(model=1), *copies])
    grouped = fit(table, "--clusters", "fold")
    assert grouped["independent_units"] == 6
    assert_allclose(grouped["kappa"], fit(DEGREES)["kappa"], rtol=1e-3)


def test_assignments_keep_the_users_rows_and_columns(fit, tmp_path):
    moved = pl.col("phi") + 150 * (pl.int_range(pl.len()) % 3 == 0)
    table = DEGREES.select(Residue=pl.int_range(120), Phi=moved, psi="psi", Condition=pl.lit("apo"))
    table = pl.concat([pl.DataFrame({"Residue": [-1]}), table], how="diagonal")
    content = fit(table, "--components", 2, "--assignments", tmp_path / "rows.tsv")
    rows = pl.read_csv(tmp_path / "rows.tsv", separator="\t")
    assert rows.drop("component", "probability").equals(table)
    assert rows["component"].to_list() == [None, *[2, 1, 1] * 40]
    assert rows["probability"].min() > 0.99
    assert "used: phi, psi. Not used: residue, condition." in content["notes"][-1]
    assert "also an input" in fit(table, "--assignments", tmp_path / "angles.csv", status=2)


def test_many_angles_are_printed_a_line_each(tmp_path):
    rng, names = np.random.default_rng(0), [f"a{j}" for j in range(9)]
    degrees = rng.uniform(-150, 150, (5, 9))[np.arange(300) % 5] + rng.normal(0, 8, (300, 9))
    pl.DataFrame(degrees, schema=names).write_csv(tmp_path / "t.csv")
    options = "--angles", ",".join(names), "--components", 5, "-o", tmp_path / "m.json"
    lines = CliRunner().invoke(main, list(map(str, ["fit", tmp_path / "t.csv", *options]))).stdout
    assert max(map(len, lines.splitlines())) <= 100
    assert lines.count("component ") == 5 and lines.count(" a8  ") == 2
