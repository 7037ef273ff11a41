"""Run by wheel.sh in a user's environment: is the installed project whole? The argument names its extras."""

import importlib
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

has_extras = bool(sys.argv[1])


def acm(*arguments, code=0):
    done = subprocess.run([Path(sys.executable).with_name("acm"), *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


for name in ("acm_schemas", "acm_runtime", "acm_planner"):
    package = importlib.import_module(name)
    assert Path(sys.prefix) in Path(package.__file__).parents
    assert files(name).joinpath("py.typed").is_file()
    assert all(getattr(package, public) for public in package.__all__)
assert len(list(files("acm_schemas").joinpath("published").iterdir())) == 8

acm("demo")
acm("init", "starter")
acm("plan", "starter/goal.yaml", "--context", "starter/context.yaml", "--tools", "starter/tools.py", "-o", "plan.json")
assert "<svg" in acm("show", "plan.json", "--format", "html")
subprocess.run([sys.executable, "-m", "acm_planner.examples.search.workflow"], check=True, stdout=subprocess.DEVNULL)

if has_extras:
    for module in ("acm_runtime.engines.temporal.worker", "acm_runtime.tools.mcp.links", "opentelemetry.trace"):
        importlib.import_module(module)
    importlib.import_module("acm_planner.server.serving")
    assert files("acm_planner.server.pages").joinpath("site.js").is_file()
else:
    assert "[serve]" in acm("serve", "--tools", "starter/tools.py", code=2)
    assert "pip install" in acm("runs", "--engine", "temporal", code=2)
