#!/usr/bin/env bash
# Runs a jaxspec command detached from the terminal. The same call resumes a run that was stopped.
#
#   launch/local.sh runs/cave train --config configs/drnda.py:small --data DIR
#   launch/local.sh -n 4 runs/paper grid --config configs/munsell.py:paper
#
# With -n, that many processes divide the cores, and the GPUs if there are any: as the shards of a
# grid, or training one network together. Those that train meet at $PORT on loopback.
set -euo pipefail

count=1
if [[ ${1:-} == -n ]]; then
    count=${2:-}
    shift 2 || true
fi
if (($# < 2)) || [[ ! $count =~ ^[1-9][0-9]*$ || ! $2 =~ ^(train|grid)$ ]]; then
    echo "usage: $0 [-n PROCESSES] WORKDIR train|grid [FLAG...]" >&2
    exit 2
fi
if ! command -v jaxspec >/dev/null; then
    echo "jaxspec is not on PATH; activate its environment, or use: uv run $0 ..." >&2
    exit 1
fi
workdir=$1
shift

# Prints every count-th of its arguments from the index-th, joined by commas.
share() {
    local all=("$@") mine=() IFS=,
    for ((at = index % $#; at < $#; at += count)); do mine+=("${all[at]}"); done
    echo "${mine[*]}"
}

gpus=() cores=()
if ((count > 1)); then
    listed=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=uuid --format=csv,noheader 2>/dev/null)} ||
        listed=
    read -ra gpus <<<"${listed//[,$'\n']/ }"
    if ((${#gpus[@]} > 0 && ${#gpus[@]} < count)); then
        echo "$count processes need a GPU each, but there are ${#gpus[@]}" >&2
        exit 1
    fi
    if command -v taskset >/dev/null; then
        for range in $(taskset -cp $$ | sed 's/.*: //; s/,/ /g'); do
            for ((core = ${range%-*}; core <= ${range#*-}; core++)); do cores+=("$core"); done
        done
    fi
fi

mkdir -p -- "$workdir"
for ((index = 0; index < count; index++)); do
    line=(jaxspec "$@" --workdir="$workdir")
    log=$workdir/log.txt
    if ((count > 1)); then
        log=$workdir/log-$index.txt
        if [[ $1 == grid ]]; then
            line+=(--shard "$index/$count")
        else
            line+=(--process "$index/$count" --coordinator "127.0.0.1:${PORT:-29500}")
        fi
        ((${#cores[@]} == 0)) || line=(taskset -c "$(share "${cores[@]}")" "${line[@]}")
        ((${#gpus[@]} == 0)) || line=(env CUDA_VISIBLE_DEVICES="$(share "${gpus[@]}")" "${line[@]}")
    fi
    nohup "${line[@]}" >>"$log" 2>&1 </dev/null &
    echo "started process $!; its output is in $log"
done
