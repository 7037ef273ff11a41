#!/usr/bin/env bash
# Install the project as a user would, outside the checkout, and use it.
#
# Python 3.11 gets the wheel with no extras, and Python 3.13 the git URL with all of them.
# With --all, each Python gets each source, with no extras and with all.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/acm-planner-ci
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python_for() {
    if "python$1" -c '' 2>/dev/null; then command -v "python$1"; return; fi
    [ -x "$cache/python-$1/bin/python" ] ||
        micromamba create --yes --quiet --prefix "$cache/python-$1" --channel conda-forge "python=$1" >&2
    echo "$cache/python-$1/bin/python"
}

try() {
    local version=$1 source=$2 extras=$3 home python
    python=$(python_for "$version")
    home=$(mktemp -d "$work/user-XXXX")
    "$python" -m venv "$home/venv"
    "$home/venv/bin/pip" install --quiet --constraint "$root/constraints.txt" "acm-planner$extras @ $source"
    (cd "$home" && venv/bin/python "$root/.ci/installed.py" "$extras")
    echo "ok: Python $version, ${source%%:*} URL, extras ${extras:-none}"
}

"$root/.venv/bin/python" -m build --outdir "$work/dist" "$root" >"$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
wheel=file://$(echo "$work"/dist/*.whl)
repository=git+file://localhost$root  # An older pip refuses a URL with no host.
all='[mcp,postgres,serve,temporal,otel]'

if [ "${1:-}" = --all ]; then
    for version in 3.11 3.13; do
        for source in "$wheel" "$repository"; do
            try "$version" "$source" ''
            try "$version" "$source" "$all"
        done
    done
else
    try 3.11 "$wheel" ''
    try 3.13 "$repository" "$all"
fi
