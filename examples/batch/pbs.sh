#!/bin/bash
#PBS -l select=1:mpiprocs=2
#PBS -l walltime=00:10:00
#
# qsub -v APP=app.py pbs.sh
#
# Writes trace-JOBID.h5. If the job is deleted or reaches its time limit, the trace is recovered
# from the checkpoints; should even that be cut short, run the same mpyprof-recover afterwards.
# Not tested under a real PBS.

cd "$PBS_O_WORKDIR" || exit
# A folder for this job's checkpoints alone.
folder=$PWD/job-$PBS_JOBID
trace=$PWD/trace-$PBS_JOBID.h5
mkdir -p "$folder"

# PBS sends SIGTERM, and SIGKILL after the queue's kill_delay, which is often only 10 s.
trap : TERM
mpiexec mpyprof-run --output "$folder/trace-%j.h5" --quiet -- python "$APP"
status=$?

if [ -e "$folder/trace-$PBS_JOBID.h5" ]; then
    mv "$folder/trace-$PBS_JOBID.h5" "$trace"
else
    mpyprof-recover "$folder" -o "$trace"
fi
rmdir --ignore-fail-on-non-empty "$folder"
mpyprof-summary "$trace"
exit "$status"
