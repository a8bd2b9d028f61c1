#!/usr/bin/env bash
# Runs a jaxspec command detached from the terminal, with its output in WORKDIR/log.txt.
# The same call resumes a run that was stopped.
#
#   launch/local.sh runs/cave train --config configs/drnda.py:small --data DIR
set -euo pipefail

if (($# < 2)); then
    echo "usage: $0 WORKDIR train|grid [FLAG...]" >&2
    exit 2
fi
if ! command -v jaxspec >/dev/null; then
    echo "jaxspec is not on PATH; activate its environment, or use: uv run $0 ..." >&2
    exit 1
fi
workdir=$1
shift
mkdir -p -- "$workdir"
nohup jaxspec "$@" --workdir="$workdir" >>"$workdir/log.txt" 2>&1 </dev/null &
echo "started process $!; its output is in $workdir/log.txt"
