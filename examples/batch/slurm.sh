#!/bin/bash
#SBATCH --ntasks=2
#SBATCH --time=10
#
# sbatch slurm.sh python app.py
#
# Writes trace-JOBID.h5. If the job is cancelled or reaches its time limit, the trace is recovered
# from the checkpoints; should even that be cut short, run the same mpyprof-recover afterwards.

# A folder for this job's checkpoints alone.
folder=$PWD/job-$SLURM_JOB_ID
trace=$PWD/trace-$SLURM_JOB_ID.h5
mkdir -p "$folder"

# Slurm sends SIGTERM some 30 s before SIGKILL. Surviving it leaves that time for recovery.
trap : TERM
srun mpyprof-run --output "$folder/trace-%j.h5" --quiet -- "$@"
status=$?

if [ -e "$folder/trace-$SLURM_JOB_ID.h5" ]; then
    mv "$folder/trace-$SLURM_JOB_ID.h5" "$trace"
else
    mpyprof-recover "$folder" -o "$trace"
fi
rmdir --ignore-fail-on-non-empty "$folder"
mpyprof-summary "$trace"
exit "$status"
