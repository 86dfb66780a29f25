#!/usr/bin/env bash
# slurm_cluster.sh FOLDER: a one-node Slurm, to be run in new network, pid, mount and UTS namespaces.
# Its configuration appears as FOLDER/slurm.conf once it takes jobs.
set -euo pipefail
cd "$1"
hostname node
ip link set lo up
ip link add slurm0 type veth peer name slurm1
ip address add 127.0.5.1/24 dev slurm0
ip link set slurm0 up
ip link set slurm1 up
echo "127.0.0.1 localhost
127.0.5.1 node" >hosts
mount --bind hosts /etc/hosts

mkdir state slurmd
(umask 077 && head -c 1024 /dev/urandom >munge.key)
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge" --pid-file="$PWD/munge.pid" \
    --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
cat >starting.conf <<CONF
ClusterName=test
SlurmctldHost=node(127.0.5.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/slurmd
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
MailProg=/bin/true
MpiDefault=pmi2
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=node NodeAddr=127.0.5.1 CPUs=2
PartitionName=all Nodes=node Default=YES State=UP
CONF
export SLURM_CONF=$PWD/starting.conf
slurmctld
slurmd
for _ in $(seq 100); do
    [ "$(sinfo --noheader --format=%t)" != idle ] || break
    sleep 0.2
done
ln -s starting.conf slurm.conf
sleep 600
