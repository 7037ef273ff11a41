#!/usr/bin/env bash
# A real PostgreSQL server for the tests and the benchmarks, kept outside the checkout.
#
#   .ci/postgres.sh start       install it if it is absent, serve on a free loopback port, print the URL
#   .ci/postgres.sh crash URL   kill the server that `start` printed, and start it again on the same data
#   .ci/postgres.sh stop URL    end that server, and delete its data
#
# Needs micromamba, and a Python (PYTHON, by default .venv's).
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-$here/../.venv/bin/python}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/acm-planner-ci
as_owner=()
if [ "$(id -u)" = 0 ]; then  # PostgreSQL refuses root, and no other user can enter root's home.
    cache=/var/cache/acm-planner-ci
    as_owner=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi
programs=$cache/postgresql/bin

data_of() {
    local port=${1##*:}
    echo "$cache/postgresql-${port%%/*}"
}

serve() {
    (cd / && "${as_owner[@]}" "$programs/pg_ctl" start --wait --silent --pgdata "$1" --log "$1/log" </dev/null >&2)
}

start() {
    mkdir -p "$cache"
    [ -x "$programs/postgres" ] || micromamba create --yes --quiet --prefix "$cache/postgresql" --channel conda-forge postgresql >&2

    local port password data
    port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    password=$("$python" -c 'import secrets; print(secrets.token_hex(12))')
    data=$(data_of ":$port")
    install -d -m 700 ${as_owner:+-o nobody} "$data"
    install -m 600 ${as_owner:+-o nobody} <(echo "$password") "$data.password"
    (cd / && "${as_owner[@]}" "$programs/initdb" --pgdata "$data" --username acm --pwfile "$data.password" \
        --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync >/dev/null)
    rm "$data.password"
    printf "%s\n" "listen_addresses = '127.0.0.1'" "port = $port" "unix_socket_directories = ''" \
        "max_connections = 200" >>"$data/postgresql.conf"
    serve "$data" || { tail -n 20 "$data/log" >&2; exit 1; }
    echo "postgresql://acm:$password@127.0.0.1:$port/postgres"
}

crash() {
    local data server
    data=$(data_of "$1")
    server=$(head -n 1 "$data/postmaster.pid")
    kill -STOP "$server"
    # shellcheck disable=SC2046
    kill -KILL "$server" $(pgrep --parent "$server") 2>/dev/null || true
    rm "$data/postmaster.pid"
    for _ in $(seq 50); do  # Until the killed processes have let go of their port and memory.
        serve "$data" 2>/dev/null && return
        sleep 0.2
    done
    tail -n 20 "$data/log" >&2
    exit 1
}

stop() {
    local data
    data=$(data_of "$1")
    [ -d "$data" ] || return 0
    (cd / && "${as_owner[@]}" "$programs/pg_ctl" stop --silent --mode immediate --pgdata "$data") || true
    rm -rf "$data"
}

case ${1:-} in
    start) start ;;
    crash | stop) "$1" "${2:?Give the URL that start printed.}" ;;
    *) sed -n '4,6s/^# *//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
esac
