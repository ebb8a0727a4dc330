#!/bin/sh
# The image's entry point: run a command with the kernels that were compiled in advance.
set -eu
prefix=$(dirname "$(dirname "$0")")

# Numba reads a cache only where it can also write, and the install may be read-only.
cache=${TMPDIR:-/tmp}/lsscloud-cache
mkdir -p "$cache"
cp -Rf "$prefix/kernels/." "$cache"
export NUMBA_CACHE_DIR="$cache/numba" MPLCONFIGDIR="$cache/matplotlib" PATH="$prefix/bin:$PATH"

# By default kernels suit only the very processor that built the image. These suit any with AVX2.
if grep -qs avx2 /proc/cpuinfo; then
    export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
fi
exec "$@"
