#!/usr/bin/env bash
# Trains every config with every seed, into DIR/CONFIG-VARIANT-seedN. The same call resumes.
#
#   launch/sweep.sh runs/ablations 0,1,2 configs/drnda.py:small+e{a,b,c,d,e,f} -- --data SCENES
#   sbatch --array=0-17 --gpus=1 launch/sweep.sh ...      the same, one run in each task
#   jaxspec report runs/ablations/* --data SCENES --out ablations.html
#
# Here the runs take turns, and one that fails does not stop the rest. jaxspec must be on PATH.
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
folder=$1
IFS=, read -ra seeds <<<"$2"
shift 2
configs=()
while (($#)) && [[ $1 != -* ]]; do
    configs+=("$1")
    shift
done
[[ ${1:-} != -- ]] || shift
flags=("$@")
count=$((${#configs[@]} * ${#seeds[@]}))

# Sets `line` to the command of the run with this number.
compose() {
    local config=${configs[$1 / ${#seeds[@]}]} seed=${seeds[$1 % ${#seeds[@]}]} name
    name=${config##*/}
    name=${name/.py/}
    line=(jaxspec train --config "$config" "${flags[@]}" "--config.seed=$seed")
    line+=("--workdir=$folder/${name//:/-}-seed$seed")
}

if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
    if ((SLURM_ARRAY_TASK_ID >= count)); then
        echo "this sweep has $count runs; submit it with --array=0-$((count - 1))" >&2
        exit 2
    fi
    echo "run $SLURM_ARRAY_TASK_ID of 0-$((count - 1))"
    compose "$SLURM_ARRAY_TASK_ID"
    exec "${line[@]}"
fi

# Slurm warns only this shell of the time limit. The run that is told of it requeues the job.
take_turn() {
    [[ -n ${SLURM_JOB_ID:-} ]] || { "${line[@]}"; return; }
    "${line[@]}" &
    trap 'kill -USR1 $!; wait $! || true; exit 143' USR1
    wait $!
}

failed=0
for ((index = 0; index < count; index++)); do
    compose "$index"
    take_turn && continue
    status=$?
    # Ctrl-C and preemption end the whole sweep.
    ((status != 130 && status != 143)) || exit "$status"
    failed=$((failed + 1))
done
if ((failed)); then
    echo "$failed of $count runs failed" >&2
    exit 1
fi
