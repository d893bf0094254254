#!/bin/bash
# A throwaway one-node Slurm on loopback, for the cluster tests. It needs root, and Debian's
# slurmctld, slurmd, slurm-client and munge.
#   export TOOD_BENCH_TEST_SLURM=$(tests/cluster/slurm.sh start DIR)
#   tests/cluster/slurm.sh stop DIR
# DIR must not exist yet. The variable names the slurm.conf in it.
set -euo pipefail

usage="usage: $0 start|stop DIR"
action=${1:?$usage}
folder=$(realpath -m "${2:?$usage}")
PATH=$PATH:/usr/sbin
export SLURM_CONF=$folder/slurm.conf

free_ports() {
    python3 -c '
import socket
print(*(each.getsockname()[1] for each in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]))'
}

within_a_minute() {
    for _ in $(seq 300); do "$@" && return || sleep 0.2; done
    return 1
}

is_idle() { [ "$(sinfo --noheader --partition=main --format=%T)" = idle ]; }
has_no_jobs() { [ -z "$(squeue --noheader)" ]; }
has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

start() {
    # Slurm's daemons bind to the address of the host's name.
    if ! python3 -c 'import socket; exit(socket.gethostbyname(socket.gethostname()) != "127.0.0.1")'; then
        echo "$(hostname) does not resolve to 127.0.0.1, so Slurm would not listen on loopback alone." >&2
        exit 1
    fi
    mkdir -m 755 "$folder" "$folder/state" "$folder/spool"
    read -r controller_port node_port < <(free_ports)
    cat > "$SLURM_CONF" <<END
ClusterName=tests
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for its old credential to expire.
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=main Nodes=node Default=YES
# Its jobs wait for ever.
PartitionName=closed Nodes=node State=DOWN
END
    mungekey --create --keyfile "$folder/munge.key"
    munged --key-file "$folder/munge.key" --socket "$folder/munge.socket" --pid-file "$folder/munged.pid" \
        --log-file "$folder/munged.log" --seed-file "$folder/munged.seed"
    slurmctld
    slurmd -N node
    if ! within_a_minute is_idle; then
        tail "$folder"/*.log
        stop
        exit 1
    fi
}

stop() {
    [ -f "$folder/munge.key" ] || return 0
    scancel --user root && within_a_minute has_no_jobs || true
    for daemon in slurmd slurmctld munged; do
        if pid=$(cat "$folder/$daemon.pid") && kill "$pid"; then within_a_minute has_ended "$pid"; fi
    done
    rm -r "$folder"
}

case $action in
start)
    start >&2
    echo "$SLURM_CONF"
    ;;
stop) stop ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
