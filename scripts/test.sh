#!/usr/bin/env bash
# Installs the system packages that are missing, then runs every check and test.
# With --thorough, the statistical tests run on OpenCL as well as on the CPU, and the slowest are added.
set -euo pipefail
cd "$(dirname "$0")/.."
# PoCL compiles one program at a time in each process, so two processes share the tests and the cores.
export RAYON_NUM_THREADS=$((($(nproc) + 1) / 2))
options=(--test-threads="$RAYON_NUM_THREADS")
if [[ ${1-} == --thorough ]]; then
    export SMC_TEST_THOROUGH=1
    options+=(--include-ignored)
fi
export CARGO_INCREMENTAL=0

packages=(
    clinfo mesa-opencl-icd ocl-icd-libopencl1 oclgrind pocl-opencl-icd
    libclang-dev libopenmpi-dev openmpi-bin pkg-config procps python3-venv
)
if command -v apt-get >/dev/null; then
    missing=()
    for package in "${packages[@]}"; do
        status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
        [[ $status == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        as_root=()
        ((EUID == 0)) || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    fi
else
    echo "There is no apt-get, so install the equivalents of these yourself: ${packages[*]}" >&2
fi

linters=target/linters
if [[ ! -x $linters/bin/mypy ]]; then
    python3 -m venv "$linters"
    "$linters/bin/pip" install --quiet ruff mypy
fi
"$linters/bin/ruff" format --check benches
"$linters/bin/ruff" check benches
"$linters/bin/mypy" --disallow-untyped-defs --ignore-missing-imports benches

cargo fmt --all --check
all=(--locked --workspace --all-features)
cargo clippy "${all[@]}" --all-targets -- --deny warnings
RUSTDOCFLAGS="--deny warnings" cargo doc "${all[@]}" --no-deps --lib

export SMC_REQUIRE_OPENCL=1
apart=(batch:: bayes:: checkpoints:: fit:: guided:: resampling:: same_bits:: twisted::)
log=$(mktemp)
trap 'rm "$log"' EXIT
# This also builds the examples, which the command's tests run.
cargo test "${all[@]}" --no-run
cargo test "${all[@]}" --tests -- "${options[@]}" "${apart[@]}" >"$log" 2>&1 &
status=0
cargo test "${all[@]}" --tests -- "${options[@]}" "${apart[@]/#/--skip=}" &&
    cargo test "${all[@]}" --doc || status=$?
wait $! || status=$?
cat "$log"
exit $status
