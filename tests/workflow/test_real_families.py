"""The reference families, and families that are downloaded."""

from proteinang.store.schemas.labels import MEMBERS
from tests.sources.stand_in import StandIn
from tests.workflow.project import PROTEASES


def test_every_reference_family_runs_from_one_config(project, shared_data):
    sheets = sorted(shared_data.glob("families/*/members.tsv"))
    project.config["families"] = {sheet.parent.name: {"members": str(sheet)} for sheet in sheets}
    assert project.run()["report"] == 11
    for family, count in (("globins", 26), ("gnra_tetraloops", 18)):
        assert MEMBERS.read(project.results / family)["status"].to_list() == ["included"] * count


def test_an_outage_fails_the_job_and_each_entry_is_fetched_once(project):
    names = [path.name[:4] for path in PROTEASES[:4]]
    with StandIn() as server:
        for name, path in zip(names, PROTEASES, strict=False):
            server.add_entry(name, path)
        server.misbehave(names[3].lower(), 500)
        project.config = {
            "downloads": server.downloads(project.folder / "cache", retries=0),
            "families": {"a": {"structures": [*names[:3], "9ZZZ"]}, "b": {"structures": names[1:]}},
        }
        assert project.run(status=2)["report"] == 1
        assert "Failed at <code>fetch" in (project.results / "index.html").read_text()
        assert project.run()["report"] == 1
        asked = [sum(name.lower() in path for _, path, _ in server.requests) for name in names]
    assert asked == [1, 1, 1, 2]
    assert MEMBERS.read(project.results / "a").filter(status="excluded")["structure"][0] == "9ZZZ"

    project.config["downloads"]["offline"] = True
    assert project.run() == {}
