"""A real FastAPI app, used through its own description."""

import json
import socket
import threading
from decimal import Decimal
from types import SimpleNamespace

import pytest
import uvicorn

from acm_planner import compile_script
from acm_runtime import run
from tests.tools.helpers import call, contracts, one_task
from tests.tools.library_app import KEY, make_app


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBRARY_KEY", KEY)
    app = make_app()
    (tmp_path / "library.json").write_text(json.dumps(app.openapi()))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        entry = {
            "spec": "library.json",
            "baseUrl": f"http://127.0.0.1:{listener.getsockname()[1]}/",
            "headers": {"X-Api-Key": "${env.LIBRARY_KEY}"},
            "tools": {"remind": {"output": "response"}},
        }
        (tmp_path / "tools.json").write_text(json.dumps({"openapi": {"library": entry}}))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield SimpleNamespace(tools=tmp_path / "tools.json", seen=app.state.seen)
        server.should_exit = True
        thread.join()


def test_operations_become_contracts(library, caplog):
    found = contracts(library.tools)
    assert [name for name, contract in found.items() if not contract.side_effects] == ["list_loans"]
    assert list(found["list_loans"].input_schema["properties"]) == ["from_"]
    assert list(found["change_loan"].input_schema["properties"]) == ["loan_id", "reader", "fine"]
    assert found["list_loans"].output_schema["properties"]["loans"]["items"]["properties"]["due"]["format"] == "date"
    assert found["end_loan"].output_schema == {"type": "null"}
    assert "add_cover" not in found and "add_cover (POST /covers) is skipped: it uploads a file" in caplog.text


def test_a_plan_reads_and_writes(library):
    shelf = {"name": "a", "shelves": [{"name": "b", "shelves": [{"name": "c", "shelves": []}]}]}
    tasks = [
        {"id": "t1", "capability": "list_loans", "input": {"from_": 4}},
        {"id": "t2", "capability": "remind", "input": {"to": "${outputs.t1.loans[0].reader}", "tags": ["a&b", "é"]}},
        {"id": "t3", "capability": "set_shelves", "input": {"branch": "north", **shelf}},
        {"id": "t4", "capability": "end_loan", "input": {"loan_id": "${outputs.t1.loans[0].id}"}},
    ]
    edges = [{"from": f"t{n}", "to": f"t{n + 1}"} for n in (1, 2, 3)]
    result = run({"tasks": tasks, "edges": edges}, tools=library.tools, store=None)
    assert result.status == "succeeded"
    assert library.seen == [("remind", "reader5", ["a&b", "é"]), ("shelves", "north"), ("end", 5)]
    sent = result.tasks["t2"].output
    assert (sent["status"], sent["headers"]["location"], sent["body"]) == (201, "/reminders/1", "sent")
    assert result.tasks["t3"].output == shelf


SCRIPT = """
start = 0
while start is not None:
    page = list_loans(from_=start)
    for loan in page.loans:
        if loan.due < date(2030, 1, 4) and loan.id != 2:
            changed = change_loan(loan_id=loan.id, fine=Decimal("1.50") * loan.id)
            remind(to=changed.reader, tags=[f"due {loan.due:%d %b}"])
    start = page.next
"""


def test_a_script_pages_through_the_loans_and_sends_only_what_it_states(library):
    result = run(compile_script(SCRIPT, tools=library.tools), tools=library.tools, store=None)
    assert result.status == "succeeded"
    assert library.seen == [
        ("change", 1, {"fine": Decimal("1.50")}),
        ("remind", "reader1", ["due 01 Jan"]),
        ("change", 3, {"fine": Decimal("4.50")}),
        ("remind", "reader3", ["due 03 Jan"]),
    ]


def test_a_multipart_form_without_its_file(library):
    assert call(library.tools, "add_note", {"text": "two\r\nlines é"}) == "two\r\nlines é"


def test_a_secret_that_the_app_repeats_is_masked(library, monkeypatch):
    monkeypatch.setenv("LIBRARY_KEY", "a-wrong-key")
    reason = run(one_task("list_loans"), tools=library.tools, store=None).tasks["t1"].reason
    assert "/loans answered 401" in reason and "[redacted LIBRARY_KEY] is not a key" in reason
