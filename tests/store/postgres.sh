#!/bin/bash
# A throwaway PostgreSQL for the store's tests, on a private socket.
#   export TOOD_BENCH_TEST_POSTGRES=$(tests/store/postgres.sh start DIR)
#   tests/store/postgres.sh stop DIR
# DIR must not exist yet. Under root, the user "postgres" must be able to reach it.
set -euo pipefail

usage="usage: $0 start|stop DIR"
action=${1:?$usage}
folder=$(realpath -m "${2:?$usage}")
PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH:/usr/sbin
cd /

as_owner() {
    # PostgreSQL refuses to run as root.
    if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi >&2
}

case $action in
start)
    mkdir -m 700 "$folder"
    if [ "$(id -u)" = 0 ]; then chown postgres "$folder"; fi
    echo throwaway > "$folder/password"
    chmod a+r "$folder/password"
    as_owner initdb --pgdata "$folder/data" --username tests --pwfile "$folder/password" --auth md5 \
        --encoding UTF8 --no-locale --no-sync --no-instructions
    as_owner pg_ctl start --pgdata "$folder/data" --log "$folder/log" --wait --silent \
        --options "-c listen_addresses= -c unix_socket_directories='$folder' -c fsync=off"
    echo "postgresql://tests:throwaway@/postgres?host=$folder"
    ;;
stop)
    [ -f "$folder/data/PG_VERSION" ] || exit 0
    if [ -f "$folder/data/postmaster.pid" ]; then
        as_owner pg_ctl stop --pgdata "$folder/data" --mode immediate --silent
    fi
    rm -r "$folder"
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
