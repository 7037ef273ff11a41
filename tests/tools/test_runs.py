"""Each kind of tool, through a whole run."""

import subprocess
import sys
from pathlib import Path

import pytest

from acm_runtime import capability, replay, run
from tests.tools.helpers import one_task
from tests.tools.test_endpoints import endpoint
from tests.tools.test_mcp import raw
from tests.tools.test_programs import script

RETRY = {"attempts": 3, "baseMs": 0}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_git_server_commits_to_a_scratch_repository():
    def git(*arguments):
        return subprocess.check_output(["git", "-C", "repo", *arguments], text=True)

    Path("repo").mkdir()
    git("init", "-q")
    git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "--allow-empty", "-m", "Start")
    Path("repo/notes.txt").write_text("hello")
    Path("tools.yaml").write_text("mcpServers:\n  git: {command: mcp-server-git, args: [-r, repo], trusted: true}")
    steps = {"git_status": {}, "git_add": {"files": ["notes.txt"]}, "git_commit": {"message": "Add notes"}}
    plan = {
        "tasks": [{"id": n, "capability": n, "input": {"repo_path": "repo", **more}} for n, more in steps.items()],
        "edges": [
            {"from": "git_status", "to": "git_add", "guard": "outputs.git_status.text.includes('notes.txt')"},
            {"from": "git_add", "to": "git_commit"},
        ],
    }
    result = run(plan, tools="tools.yaml")
    assert result.status == "succeeded"
    assert git("log", "--format=%s").splitlines() == ["Add notes", "Start"]
    assert replay(result.bundle).verified


@pytest.mark.parametrize(
    ("fields", "statuses", "calls", "status"),
    [
        ({}, [500], 1, "unknown"),
        ({}, [None], 1, "unknown"),
        ({}, [429], 2, "succeeded"),
        ({}, [422], 1, "failed"),
        ({"idempotent": True}, [503], 2, "succeeded"),
        ({"idempotent": True}, [503] * 3, 3, "unknown"),
        ({"idempotent": True}, [503, 429, 429], 3, "unknown"),
        ({"idempotent": True}, [503, 401], 2, "unknown"),
        ({"sideEffects": False}, [503] * 3, 3, "failed"),
    ],
)
def test_what_an_http_failure_means(api, fields, statuses, calls, status):
    api.statuses = statuses
    result = run(one_task("tool", retry=RETRY), tools=endpoint(api.url, **fields))
    assert (result.tasks["t1"].status, len(api.seen)) == (status, calls)
    assert len({seen.headers.get("Idempotency-Key") for seen in api.seen}) == 1


@pytest.mark.parametrize(
    ("tools", "name", "limit", "status", "words"),
    [
        (raw(), "die", None, "unknown", "out of memory"),
        (raw(), "refuse", None, "unknown", "The order is closed."),
        (script("raise SystemExit('half done')"), "tool", None, "unknown", "half done"),
        (script("import time; time.sleep(60)"), "tool", 0.2, "unknown", "0.2 s"),
    ],
)
def test_what_a_server_or_program_failure_means(tools, name, limit, status, words):
    task = run(one_task(name, retry=RETRY, timeoutSec=limit), tools=tools).tasks["t1"]
    assert (task.status, task.attempts) == (status, 1)
    assert words in task.reason


def test_secrets_reach_no_store_bundle_event_or_result(api):
    api.statuses = [500]
    tools = [
        endpoint(api.url + "/?k=${env.API_TOKEN}", headers={"X-Key": "${env.API_TOKEN}"}, sideEffects=False),
        {"commands": {"say": {"command": [sys.executable, "-c", "import sys; print(sys.argv)", "${env.API_TOKEN}"]}}},
        raw(),
    ]
    plan = {"tasks": [{"id": name, "capability": name, "retry": RETRY} for name in ("tool", "say", "leak")]}
    events = []
    result = run(plan, tools=tools, on_event=events.append)
    assert result.status == "succeeded"
    assert all("[redacted API_TOKEN]" in str(task.output) for task in result.tasks.values())
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert b"[redacted API_TOKEN]" in stored
    assert b"s3cr3t" not in stored + repr([result, events]).encode()
    assert replay(result.bundle).verified


def test_python_types_pass_from_task_to_task():
    Path("tools.py").write_text("""
import datetime
from dataclasses import dataclass
from acm_runtime import capability

@dataclass
class Stay:
    start: datetime.date
    guests: list[str]

@capability(side_effects=False)
def find() -> Stay:
    return Stay(datetime.date(2026, 1, 2), ["manager"])

@capability
async def book(stay: Stay, nights: int = 2) -> datetime.date:
    stay.guests.clear()
    return stay.start + datetime.timedelta(nights)
""")
    tasks = [{"id": "a", "capability": "find"}, {"id": "b", "capability": "book", "input": {"stay": "${outputs.a}"}}]
    result = run({"tasks": tasks, "edges": [{"from": "a", "to": "b"}]}, tools="tools.py")
    assert result.tasks["a"].output == {"start": "2026-01-02", "guests": ["manager"]}
    assert result.tasks["b"].output == "2026-01-04"


def test_a_tool_cannot_change_an_output_that_it_has_returned():
    basket = []

    @capability
    def add(item: str) -> list[str]:
        basket.append(item)
        return basket

    plan = {
        "tasks": [{"id": item, "capability": "add", "input": {"item": item}} for item in "ab"],
        "edges": [{"from": "a", "to": "b"}],
        "outputs": {"first": "${outputs.a}"},
    }
    assert run(plan, tools=add, store=None).outputs == {"first": ["a"]}
