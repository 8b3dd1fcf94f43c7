#!/usr/bin/env bash
# Builds the command for aarch64 Linux and for Windows, runs each under emulation, and compares its
# results with this machine's. On x86-64 Debian it needs rustup and these packages: qemu-user,
# gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, gcc-mingw-w64-x86-64, wine, wine64 and jq.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine WINEPREFIX=$PWD/target/wine WINEDEBUG=-all
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="-C target-feature=+fma"

brent="volatility tests/data/brent.csv --log-returns --particles 3000"
nile="local-level tests/data/nile.csv"
calls=(
    "filter $brent --method bootstrap --quantiles 0.1,0.9 --forecast 3"
    "filter $brent --method bootstrap --precision f32 --resample multinomial"
    "filter $brent --method twisted"
    "filter sir tests/data/boarding_school.csv --set population=763 --method bootstrap --particles 3000"
    "smooth $nile --filter bootstrap --method backward --particles 2000"
    "fit $nile --method pmmh --filter bootstrap --particles 100 --warmup 100 --iterations 100"
    "fit $nile --method gibbs --warmup 20 --iterations 50"
    "fit $nile --method smc2 --filter bootstrap --parameter-particles 128"
    "fit $nile --method if2 --filter bootstrap --particles 200 --iterations 5"
    "filter $nile"
    "filter $brent --quantiles 0.025"
    "sample mixture tests/data/galaxy.csv --set scale=0.001 --particles 2048"
)

# The JSON, less what may differ: times, the backend's name, and the diagnostics of chains.
results() {
    for call in "${calls[@]}"; do
        # shellcheck disable=SC2086
        cargo run --quiet --locked --release --package smckit-cli --bin smc "$@" -- \
            $call --seed 1 --json
    done | jq 'del(.seconds, .backend, .r_hat, .effective_size, .ess_bulk, .ess_tail)'
}

# Wine 8 lacks the library from which Rust takes random bytes.
export WINEPATH=$PWD/target
mkdir -p "$WINEPATH"
x86_64-w64-mingw32-gcc -shared -o "$WINEPATH/bcryptprimitives.dll" -x c - <<'END'
char SystemFunction036(void *bytes, unsigned long count);
int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
END

expected=$(results)
for target in aarch64-unknown-linux-gnu x86_64-pc-windows-gnu; do
    rustup --quiet target add "$target"
    found=$(results --target "$target")
    diff <(echo "$expected") <(echo "$found")
    echo "the same bits on $target"
done
