#!/usr/bin/env bash
# Stands in for a cluster, within a private network and mount namespace.
#   hosts.sh up COUNT FOLDER   makes hosts node1 to nodeCOUNT, joined by a bridge
#   hosts.sh HOST COMMAND...   runs there, as ssh would: with that host's name, clock and spool disk
set -euo pipefail

if [ "$1" = up ]; then
    mount -t tmpfs none /run
    ip link set lo up
    ip link add hub type bridge
    ip address add 10.99.0.254/24 dev hub
    ip link set hub up
    echo "127.0.0.1 localhost $(hostname)" >"$3/hosts"
    for number in $(seq "$2"); do
        ip netns add "node$number"
        ip link add "port$number" type veth peer name eth0 netns "node$number"
        ip link set "port$number" master hub up
        ip -n "node$number" address add "10.99.0.$number/24" dev eth0
        ip -n "node$number" link set eth0 up
        ip -n "node$number" link set lo up
        echo "10.99.0.$number node$number" >>"$3/hosts"
    done
    mount --bind "$3/hosts" /etc/hosts
else
    host=$1
    shift
    exec ip netns exec "$host" unshare --uts --ipc --time --monotonic "${host#node}000" --fork \
        sh -c "hostname $host && mount -t tmpfs none $TMPDIR && $*"
fi
