#!/usr/bin/env bash
# One shard of a grid in each task of a Slurm array. They share the workdir, and resume.
# At its time limit a task requeues itself.
#
#   sbatch --array=0-63 launch/grid.sbatch --config configs/munsell.py:paper --workdir runs/paper
#   SHARDS=64 sbatch --array=5,17 launch/grid.sbatch ...    only some of the 64
#
# Submit it with jaxspec on PATH. Flags for sbatch, such as --gpus=1, go before the script's name.
#SBATCH --job-name=jaxspec-grid
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

: "${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array=0-N}"
span=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_MIN > 1 || span != SLURM_ARRAY_TASK_COUNT)); then
    echo "this array has only some of the shards; set SHARDS to the number of them all" >&2
    exit 2
fi
exec jaxspec grid "$@" --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
