#!/usr/bin/env bash
# `jaxspec sweep` over configs and seeds, as a batch script to copy and adapt to a cluster.
#
#   launch/sweep.sh runs/ablations 0,1,2 configs/drnda.py:small+e{a,b,c,d,e,f} -- --data SCENES
#   sbatch --array=0-17 --gpus=1 launch/sweep.sh ...      the same, one run in each task
#
# jaxspec must be on PATH.
#SBATCH --job-name=jaxspec-sweep
#SBATCH --cpus-per-task=2
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 3)) || [[ ! $2 =~ ^[0-9]+(,[0-9]+)*$ || $3 == -* ]]; then
    echo "usage: $0 DIR SEED[,SEED...] CONFIG[:VARIANT]... [-- FLAG...]" >&2
    exit 2
fi
line=(jaxspec sweep "--out=$1")
seeds=$2
shift 2
while (($#)) && [[ $1 != -* ]]; do
    line+=("--config=$1")
    shift
done
[[ ${1:-} != -- ]] || shift
exec "${line[@]}" "$@" "--over=seed=$seeds" ${SLURM_ARRAY_TASK_ID:+"--task=$SLURM_ARRAY_TASK_ID"}
