from proteinang.store.schemas.labels import MEMBERS
from tests.sources.stand_in import as_mmcif
from tests.workflow.project import LOOPS, Project


def test_a_revised_mirror_entry_reruns_its_family(tmp_path, touch):
    def entries_used():
        jobs = project.run("--until", "labels")
        return jobs, MEMBERS.read(project.results / "loops")["status"].to_list()

    names = ["1AAA", "2AAA", "3AAA"]
    for name, loop in zip(names, LOOPS, strict=False):
        touch(f"mirror/{name}.cif", content=as_mmcif(loop))
    project = Project(tmp_path)
    project.config = {
        "downloads": {"mirror": "mirror", "cache": "cache", "offline": True},
        "families": {"loops": {"structures": names}},
    }
    assert entries_used()[1] == ["included"] * 3
    assert entries_used()[0] == {}
    touch("mirror/3AAA.cif", content=b"data_3AAA\n")
    assert entries_used()[1] == ["included", "included", "excluded"]
