#!/usr/bin/env bash
# Trains one network on several nodes, with one process on each that uses all its GPUs. It resumes,
# and at its time limit it saves and requeues itself.
#
#   sbatch --nodes=2 --gpus-per-node=4 launch/train.sbatch \
#       --config configs/drnda.py:paper --data DIR --workdir runs/paper
#
# Submit it with jaxspec on PATH. Every node must see the data and the workdir.
#SBATCH --job-name=jaxspec-train
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
export COORDINATOR=${nodes[0]}:${PORT:-$((20000 + SLURM_JOB_ID % 10000))}
# shellcheck disable=SC2016  # Each task expands its own number.
exec srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" --label bash -c \
    'exec jaxspec train "$@" --process "$SLURM_PROCID/$SLURM_NTASKS" --coordinator "$COORDINATOR"' \
    jaxspec "$@"
