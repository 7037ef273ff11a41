import json
import stat
import struct
import zipfile

import pytest

from acm_schemas import load
from acm_schemas.limits import INFLATION_FREE_BYTES
from acm_schemas.reading import as_catalogue, as_context, as_goal, bundled_context, read_bundle_files
from tests.reading.samples import CATALOGUE, CONTEXT, GOAL, PLAN, PLAN_SET, fault

OURS = {
    "plans/plan-set.json": PLAN_SET,
    "context/context.json": CONTEXT,
    "goal/goal.json": GOAL,
    "capability-map/capabilities.json": CATALOGUE,
}
FILES = {name: json.dumps(data).encode() for name, data in OURS.items()}


@pytest.fixture
def zipped(tmp_path):
    def made(entries, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "run.zip", "w", method) as archive:
            for name, content in entries:
                archive.writestr(name, content)
        return tmp_path / "run.zip"

    return made


@pytest.mark.parametrize("wrapper", ["", "run-1/"])
def test_a_folder_and_a_zip_give_the_same_files_and_documents(write, zipped, tmp_path, wrapper):
    for name, content in FILES.items():
        write(f"run/{wrapper}{name}", content)
    archive = zipped([(f"{wrapper}plans/", b""), *((wrapper + name, content) for name, content in FILES.items())])
    for bundle in (tmp_path / "run", archive):
        assert read_bundle_files(bundle) == FILES
        read = [load(bundle), as_context(bundle), bundled_context(bundle), as_goal(bundle), as_catalogue(bundle)]
        assert [document.to_dict() for document in read] == [PLAN_SET, CONTEXT, CONTEXT, GOAL, CATALOGUE]


def test_zips_as_finder_and_older_windows_tools_make_them(zipped):
    entries = [("run\\" + name.replace("/", "\\"), content) for name, content in FILES.items()]
    assert read_bundle_files(zipped([*entries, ("__MACOSX/run/._plans", b"x")])) == FILES


def test_the_references_layout_with_two_plans(write, tmp_path):
    write("run/plans/planA.json", PLAN)
    write("run/plans/planB.json", {"id": "plan-b", "tasks": [{"id": "t1", "inputRef": "task-specs/t1.json"}]})
    write("run/task-specs/t1.json", {"capabilityRef": "assess"})
    write("run/capability-map/map.json", CATALOGUE["capabilities"])
    write("run/metadata.json", {"planId": "plan-b"})
    plans = load(tmp_path / "run")
    assert (plans.chosen.id, plans.chosen.tasks[0].capability, len(plans.capabilities)) == ("plan-b", "assess", 2)
    assert bundled_context(tmp_path / "run") is None


def test_the_references_own_bundles(shared):
    bundles = sorted((shared / "data/acm/bundles").iterdir())
    assert len(bundles) == 6
    for bundle in bundles:
        plans, metadata = load(bundle), json.loads((bundle / "metadata.json").read_text())
        assert (plans.chosen.id, plans.goal.id) == (metadata["planId"], metadata["goalId"])
        assert as_context(bundle).id == metadata["contextRef"]


@pytest.mark.parametrize("name", ["../x", "plans/../../x", "/x", "C:/x", "..\\x", "a\nb"])
def test_hostile_paths(zipped, name):
    assert fault(read_bundle_files, zipped([*FILES.items(), (name, b"")])).code == "bad-bundle"


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["goal/goal.json", "./goal//goal.json", "goal\\goal.json"])
def test_one_name_twice(zipped, name):
    assert "twice" in fault(read_bundle_files, zipped([*FILES.items(), (name, b"{}")])).message


def test_links(zipped, write, tmp_path):
    link = zipfile.ZipInfo("goal")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    write("run/a", b"").with_name("b").symlink_to(write("outside", b""))
    for bundle in (zipped([(link, b"elsewhere")]), tmp_path / "run"):
        assert "link" in fault(read_bundle_files, bundle).message


def stating_size(path, size):
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, size)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("size", [INFLATION_FREE_BYTES + 1, 2**31])
def test_sizes_are_refused_before_inflating(zipped, size):
    assert fault(read_bundle_files, stating_size(zipped([("a", b"x")]), size)).code == "too-large"


def test_a_size_that_is_understated(zipped):
    assert fault(read_bundle_files, stating_size(zipped([("a", bytes(10**6))]), 10)).code == "bad-bundle"


def test_a_method_that_cannot_be_bounded(zipped):
    assert "method" in fault(read_bundle_files, zipped(FILES.items(), zipfile.ZIP_BZIP2)).message


def test_a_zip_cut_short(zipped):
    path = zipped(FILES.items())
    path.write_bytes(path.read_bytes()[:-30])
    assert "damaged" in fault(read_bundle_files, path).message


def test_what_is_no_bundle(write, tmp_path):
    assert fault(read_bundle_files, tmp_path / "absent", unreadable=True).code == "file-not-found"
    assert fault(read_bundle_files, write("plan.json", PLAN), unreadable=True).code == "not-a-bundle"
    assert fault(load, tmp_path, unreadable=True).code == "not-a-bundle"
    assert bundled_context(tmp_path / "plan.json") is None
