import json
import pkgutil
import runpy
import sys
from zipfile import ZIP_STORED, ZipFile

import pytest

from acm_planner.examples import search
from acm_planner.examples.search.books import read_epub, write_epub
from acm_schemas.checks import validate

EXPECTED = {
    "bridge": "assistant (direct): succeeded",
    "code": "Passed: 2. Failed: 0.",
    "epub": "Answer: The spare wick for the lamp is stored in the blue tin.",
    "expedition": "Finishes at 9 at a cost of 2.",
    "game24": "= 24",
    "grids": "2 2 2 2\n3 0 0 3",
    "narrative": "burned the chairs",
    "planning": "deploy calls deploy, after back_up, test",
    "tool_selection": "cancel_order\nfind_customer\ncreate_coupon",
    "workflow": "draft: author (reflect)",
}


@pytest.fixture
def example(monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.delitem(sys.modules, f"{search.__name__}.{name}", raising=False)
        runpy.run_module(f"{search.__name__}.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


def test_every_example_is_tested():
    assert {module.name for module in pkgutil.iter_modules(search.__path__)} == {*EXPECTED, "books", "common"}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_example_runs(example, name):
    assert EXPECTED[name] in example(name)


def test_an_example_takes_the_users_file_and_writes_a_plan(example, tmp_path):
    (tmp_path / "mine.yaml").write_text("goal: [fed]\nsteps: [{name: cook, adds: [fed]}]", encoding="utf-8")
    assert "cook calls cook" in example("planning", "mine.yaml", "-o", "plan.json")
    assert validate(tmp_path / "plan.json").valid
    assert json.loads((tmp_path / "plan.json").read_bytes())["plans"][0]["tasks"][0]["id"] == "cook"


def test_the_users_book_is_searched(example, tmp_path):
    write_epub(
        tmp_path / "a.epub",
        "Bees & co",
        {"Hives": ["Bees <like> shade. The hive faces south."], "Honey": ["It keeps."]},
    )
    calls = example("epub", "a.epub", "Which way does the hive face?").splitlines()
    assert (calls[0], calls[-1]) == ("list_chapters()", "Answer: The hive faces south.")
    assert example("epub", "a.epub", "Who won the regatta?").endswith("No answer: exhausted.\n")
    first = ZipFile(tmp_path / "a.epub").infolist()[0]
    assert (first.filename, first.compress_type) == ("mimetype", ZIP_STORED)


def test_an_epub_2_from_another_writer_is_read_in_spine_order(tmp_path):
    with ZipFile(tmp_path / "b.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="OPS/x.opf"/></container>')
        items = '<item id="a" href="../t/one%20a.html"/><item id="b" href="two.html"/><item id="c" href="cover.html"/>'
        spine = '<itemref idref="c"/><itemref idref="b"/><itemref idref="a"/>'
        book.writestr("OPS/x.opf", f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>")
        book.writestr("OPS/cover.html", '<body><img src="c.png"/></body>')
        book.writestr("t/one a.html", "<style>p {}</style><h2>Last <i>part</i></h2><p>Caf&eacute;\n time<br/>Bye")
        book.writestr("OPS/two.html", "<head><title>x</title></head><div>Plain</div>".encode("utf-16"))
    assert read_epub(tmp_path / "b.epub") == [("two.html", ["Plain"]), ("Last part", ["Café time", "Bye"])]


@pytest.mark.parametrize("name", ["missing.epub", "text.epub", "empty.epub"])
def test_a_file_that_is_no_epub_is_a_clear_error(example, capsys, tmp_path, name):
    (tmp_path / "text.epub").write_bytes(b"hello")
    ZipFile(tmp_path / "empty.epub", "w").close()
    with pytest.raises(SystemExit, match="2"):
        example("epub", name, "Why?")
    assert "cannot be read as an EPUB" in capsys.readouterr().err
