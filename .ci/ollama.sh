#!/usr/bin/env bash
# A real Ollama for the live tests and the model benchmark, kept outside the checkout.
#
#   .ci/ollama.sh start [MODEL...]   install and build what is absent, serve on a free loopback port, print the URL
#   .ci/ollama.sh stop URL           end the server that `start` printed
#
# The models are smollm2-360m and all-minilm unless named; smollm2-1.7b is known too.
# Needs micromamba, and a Python (PYTHON, by default .venv's) with ollama and huggingface_hub.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-$here/../.venv/bin/python}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/acm-planner-ci
program=$cache/ollama/bin/ollama

stop() {
    local record=$cache/ollama-${1##*:}
    [ -f "$record.pid" ] || return 0
    kill "$(cat "$record.pid")" 2>/dev/null || true
    rm -f "$record.pid" "$record.log"
}

wait_until_serving() {
    for _ in $(seq 240); do
        OLLAMA_HOST=$1 "$program" list >/dev/null 2>&1 && return
        kill -0 "$2" 2>/dev/null || break
        sleep 0.5
    done
    return 1
}

start() {
    [ $# -gt 0 ] || set -- smollm2-360m all-minilm
    mkdir -p "$cache"
    [ -x "$program" ] || micromamba create --yes --quiet --prefix "$cache/ollama" --channel conda-forge 'ollama=*=cpu*' >&2

    local port url record
    port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    url=http://127.0.0.1:$port
    record=$cache/ollama-$port
    OLLAMA_HOST=$url OLLAMA_MODELS=$cache/ollama-models OLLAMA_NO_CLOUD=1 OLLAMA_NOPRUNE=1 \
        nohup "$program" serve >"$record.log" 2>&1 </dev/null &
    echo $! >"$record.pid"

    if ! wait_until_serving "$url" $! || ! "$python" "$here/ollama_models.py" "$url" "$@" >&2; then
        echo "Ollama could not be made ready. Its log ends:" >&2
        tail -n 20 "$record.log" >&2
        stop "$url"
        exit 1
    fi
    echo "$url"
}

case ${1:-} in
    start) start "${@:2}" ;;
    stop) stop "${2:?Give the URL that start printed.}" ;;
    *) sed -n '4,5s/^# *//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
esac
