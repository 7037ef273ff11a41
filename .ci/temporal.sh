#!/usr/bin/env bash
# A real Temporal server for the tests and the benchmark, kept outside the checkout.
#
#   .ci/temporal.sh start          install it if it is absent, serve on a free loopback port, print the address
#   .ci/temporal.sh stop ADDRESS   end the server that `start` printed
#
# Needs micromamba, and a Python (PYTHON, by default .venv's).
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-$here/../.venv/bin/python}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/acm-planner-ci
program=$cache/temporal/bin/temporal
export TEMPORAL_VERSION_CHECK_DISABLED=1

stop() {
    local record=$cache/temporal-${1##*:}
    [ -f "$record.pid" ] || return 0
    kill "$(cat "$record.pid")" 2>/dev/null || true
    rm -f "$record.pid" "$record.log"
}

wait_until_serving() {
    for _ in $(seq 120); do
        "$program" operator namespace describe --namespace default --address "$1" >/dev/null 2>&1 && return
        kill -0 "$2" 2>/dev/null || break
        sleep 0.5
    done
    return 1
}

start() {
    mkdir -p "$cache"
    [ -x "$program" ] || micromamba create --yes --quiet --prefix "$cache/temporal" --channel conda-forge temporalio-cli >&2

    local port address record
    port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    address=127.0.0.1:$port
    record=$cache/temporal-$port
    nohup "$program" server start-dev --headless --ip 127.0.0.1 --port "$port" >"$record.log" 2>&1 </dev/null &
    echo $! >"$record.pid"

    if ! wait_until_serving "$address" $!; then
        echo "Temporal could not be made ready. Its log ends:" >&2
        tail -n 20 "$record.log" >&2
        stop "$address"
        exit 1
    fi
    echo "$address"
}

case ${1:-} in
    start) start ;;
    stop) stop "${2:?Give the address that start printed.}" ;;
    *) sed -n '4,5s/^# *//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
esac
