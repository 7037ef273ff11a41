import shutil
import subprocess

import pytest

from tests.tools.helpers import free_port, wait_for_port

RULES = """
package acm

allow if input.action != "task.pre"
allow if not input.input.amount > 100

decision := {"effect": "deny", "rule": "too-large", "reason": "Too large."} if {
    input.input.amount > 1000
} else := {"effect": "require-approval", "rule": "large", "limits": {"days": 2}} if {
    input.action == "task.pre"
    input.input.amount > 100
} else := {"allow": true}

default within_total := true
within_total := false if input.totals.refund.sum.amount > 0.3

deny contains "No gifts." if input.input.gift

default within_limit := true
within_limit := false if to_number(input.input.amount) > 100

conflict := 1 if input.action
conflict := 2 if input.action
"""
ACCESS = """
package system.authz

default allow := false
allow if input.identity == "opa-token-1"
"""


@pytest.fixture(scope="session")
def opa_server(tmp_path_factory):
    if not (program := shutil.which("opa")):
        pytest.skip("needs opa on the PATH")
    folder, port = tmp_path_factory.mktemp("opa"), free_port()
    (folder / "acm.rego").write_text(RULES)
    (folder / "access.rego").write_text(ACCESS)
    flags = ["--server", f"--addr=127.0.0.1:{port}", "--skip-version-check"]
    flags += ["--authentication=token", "--authorization=basic"]
    with subprocess.Popen([program, "run", *flags, "."], cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}/v1/data/acm"
        finally:
            process.kill()


@pytest.fixture
def opa(opa_server, monkeypatch):
    monkeypatch.setenv("ACM_OPA_TOKEN", "opa-token-1")
    return opa_server
