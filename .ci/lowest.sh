#!/usr/bin/env bash
# Install the project with the lowest versions that pyproject.toml allows, and use it. Then try the MCP client on the
# last release of the SDK's first major and the first of its second.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$root/.venv/bin/python" -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet uv
install() { "$work/venv/bin/uv" pip install --quiet --native-tls --python "$work/venv" "$@"; }
tests() { (cd "$root" && "$work/venv/bin/python" -m pytest -q -p no:cacheprovider "$@"); }

# Each bound becomes a pin, so that one which cannot be met fails here and is not raised in silence.
"$work/venv/bin/python" - "$root/pyproject.toml" >"$work/lowest.txt" <<'PYTHON'
import re, sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
extras = [line for name, lines in project["optional-dependencies"].items() if name not in ("dev", "bench") for line in lines]
print("\n".join(re.sub(r">=([\d.]+)", r"==\1.*", line) for line in project["dependencies"] + extras))
PYTHON
install --resolution lowest-direct --requirements "$work/lowest.txt"
install --no-deps "$root"
install pytest hypothesis
(cd "$work" && venv/bin/python "$root/.ci/installed.py" '[mcp,postgres,serve,temporal,otel]')
tests tests/models/test_clients.py tests/tools/test_{functions,mcp,mcp_oddities}.py
echo "ok: the lowest versions"

for sdk in 'mcp<2' 'mcp==2.0.0'; do
    install --upgrade-package mcp "$sdk"
    tests tests/tools/test_mcp.py
    echo "ok: $sdk"
done
