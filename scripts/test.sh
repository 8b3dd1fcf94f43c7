#!/usr/bin/env bash
# Installs the system packages that are missing, then runs every check and test.
#
# --quick     For use between commits. It runs rustfmt and the tests, but leaves out clippy, rustdoc,
#             the Python linters, the manual, the doc tests, and each test whose name starts with `costly_`. Give
#             that name to a test that takes 5 CPU seconds or more, with PoCL's compiling. The tests of
#             tests/suite/calibration.rs never take it, so that every fit and sampler is checked.
# --thorough  The statistical tests run on OpenCL as well as on the CPU, the slowest are added, and
#             PoCL optimises every program.
set -euo pipefail
cd "$(dirname "$0")/.."
# The tests themselves keep the cores busy.
export RAYON_NUM_THREADS=$((($(nproc) + 1) / 2))
options=()
# PoCL spends a second optimising each program, which is longer than most of them run.
hasty_flags=-cl-opt-disable
is_quick=false
case $* in
    "") ;;
    --quick)
        is_quick=true
        options=(--skip=costly_ --skip=pages::)
        ;;
    --thorough)
        export SMC_TEST_THOROUGH=1
        options=(--include-ignored)
        hasty_flags=
        ;;
    *)
        echo "usage: scripts/test.sh [--quick | --thorough]" >&2
        exit 2
        ;;
esac
export CARGO_INCREMENTAL=0

packages=(
    clinfo mesa-opencl-icd ocl-icd-libopencl1 oclgrind pocl-opencl-icd
    libclang-dev libopenmpi-dev openmpi-bin pkg-config procps
    python3-dev python3-venv r-cran-loo r-cran-posterior r-cran-reticulate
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

# Debian's reticulate can start only Debian's own Python.
tools=target/python
requirements=crates/smc-python/tests/requirements.txt
if ! cmp -s $requirements $tools/requirements.txt; then
    PATH=/usr/bin:$PATH python3 -m venv --clear $tools
    $tools/bin/pip install --quiet --requirement $requirements
    cp $requirements $tools
fi

cargo fmt --all --check
all=(--locked --workspace --all-features)
if ! $is_quick; then
    $tools/bin/ruff format --check benches crates
    $tools/bin/ruff check benches crates
    $tools/bin/mypy --disallow-untyped-defs --ignore-missing-imports benches
    $tools/bin/mypy --disallow-untyped-defs --ignore-missing-imports crates/smc-python/{python,examples}

    cargo clippy "${all[@]}" --all-targets -- --deny warnings
    RUSTDOCFLAGS="--deny warnings" cargo doc "${all[@]}" --no-deps --lib
fi

export SMC_REQUIRE_OPENCL=1
log=$(mktemp)
trap 'rm "$log"' EXIT
# The command's tests run the examples, and Python's import the native module.
cargo build "${all[@]}" --lib --bins --examples --tests
export PYTHONPATH=$PWD/crates/smc-python/python
ln -sf "$PWD"/target/debug/lib_native.so "$PYTHONPATH/smckit/_native.abi3.so"
# These test the backend itself, so PoCL always compiles them as it does for users. It compiles one
# program at a time in each process, so they run beside the rest.
of_backend=(check:: distributions:: fastest filter:: hand_written:: kernels:: resampling:: same_bits::)
cargo test "${all[@]}" --tests -- "${options[@]}" --test-threads="$RAYON_NUM_THREADS" "${of_backend[@]}" >"$log" 2>&1 &
status=0
POCL_EXTRA_BUILD_FLAGS=$hasty_flags cargo test "${all[@]}" --tests -- "${options[@]}" "${of_backend[@]/#/--skip=}" &&
    { $is_quick || cargo test "${all[@]}" --doc; } || status=$?
wait $! || status=$?
python_tests=(crates/smc-python)
$is_quick || python_tests+=(crates/smc-manual)
POCL_EXTRA_BUILD_FLAGS=$hasty_flags $tools/bin/pytest --quiet --numprocesses=2 "${python_tests[@]}" >>"$log" || status=$?
cat "$log"
exit $status
