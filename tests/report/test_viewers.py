"""The superposed ensemble, read by gemmi and by a real PyMOL."""

import json
import os
import subprocess
from pathlib import Path

import gemmi
import numpy as np
import pytest
from matplotlib.image import imread

from proteinang.store.schemas.align import TORSIONS
from proteinang.store.schemas.fit import POSITIONS
from proteinang.store.schemas.form import FORM
from proteinang.store.schemas.switches import SWITCHES
from tests.report.conftest import installed

QUESTIONS = """
import json
shown = cmd.get_names(enabled_only=1)
colours = {name: {} for name in shown}
cmd.iterate("enabled and name CA+C4'", "colours[model][resi] = color", space={"colours": colours})
cmd.png(PICTURE, 120, 90, ray=1)
answers = {"states": cmd.count_states("ensemble"), "scenes": cmd.get_scene_list()}
print("ANSWERS", json.dumps({**answers, "colours": colours}))
"""


def test_the_ensemble_keeps_each_members_torsions_and_is_superposed(proteases):
    path = str(proteases / "superposed.cif.gz")
    members = gemmi.cif.read(path).sole_block().find_loop("_proteinang_model.member")
    members, structure = list(map(gemmi.cif.as_string, members)), gemmi.read_structure(path)
    assert (len(structure), members[0]) == (24, "1A0J_A:A")

    position, variation = (
        POSITIONS.read(proteases).filter(label="S195")["position", "variation"].row(0)
    )
    places = []
    for member, model in zip(members, structure, strict=True):
        row = TORSIONS.read(proteases).filter(member=member, position=position).row(0, named=True)
        chain = model["A"]
        serine = chain[f"{row['resnum']}{row['icode']}"][0]
        angles = gemmi.calculate_phi_psi(
            chain.previous_residue(serine), serine, chain.next_residue(serine)
        )
        assert np.degrees(angles) == pytest.approx([row["phi"], row["psi"]], abs=0.2)
        assert serine["CA"][0].b_iso == pytest.approx(variation, abs=0.06)
        places.append(serine["CA"][0].pos.tolist())
    spread = np.sqrt(np.var(places, axis=0).sum())
    stored = FORM.read(proteases).filter(position=position)["superposed_spread"].item()
    assert spread == pytest.approx(stored, rel=0.15)


def in_pymol(folder, scratch):
    """Run a family's script from another folder, and ask PyMOL what it shows."""
    program = Path(installed("pymol"))
    questions, picture = scratch / "questions.py", scratch / "picture.png"
    questions.write_text(QUESTIONS.replace("PICTURE", repr(str(picture))))
    # Debian's PyMOL starts the first python3 on the path, which must be its own.
    environment = {"PATH": f"{program.parent}{os.pathsep}{os.defpath}", "HOME": str(scratch)}
    command = [program, "-cq", folder / "view.pml", questions]
    log = subprocess.check_output(
        command, cwd=scratch, env=environment, text=True, stderr=subprocess.STDOUT
    )
    assert "error" not in log.lower(), log
    assert imread(picture)[..., :3].min(axis=-1).mean() < 0.98  # the molecule is in the picture
    return json.loads(log.split("ANSWERS ")[-1].splitlines()[0])


def test_pymol_opens_on_the_first_switch(proteases, tmp_path):
    answers = in_pymol(proteases, tmp_path)
    switches = SWITCHES.read(proteases)
    assert answers["states"] == 24
    assert answers["scenes"] == [
        "ensemble",
        "variation",
        *(f"switch{n}" for n in switches["switch"].unique()),
    ]
    assert len(answers["colours"]) == switches.filter(switch=1).height
    assert all(len(set(colours.values())) == 2 for colours in answers["colours"].values())


def test_pymol_draws_an_rna(example_run, tmp_path):
    assert in_pymol(example_run / "results/mir20b_nmr", tmp_path)["states"] > 1
