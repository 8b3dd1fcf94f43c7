#!/usr/bin/env bash
# Checks the last commit as a user gets it: packaged, from git, installed, as a wheel, and for other platforms.
# It also builds the manual's site.
# It needs what scripts/test.sh installs, and rustup.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
# In a folder that it has built in before, cargo would reuse its old copies of this version.
export CARGO_TARGET_DIR=$outside/target

if cargo tree --locked --package smckit --edges normal --prefix none | grep -E '^(clap|csv|mpi|plotters)'; then
    echo "The library alone must not need these crates." >&2
    exit 1
fi

# Runs the README's first program in a new project with this manifest ending.
run_readme() {
    cargo new --quiet --vcs none "$outside/$1"
    cat >>"$outside/$1/Cargo.toml"
    sed -n '/^```rust/,/^```$/{/^```$/q;/^```/!p}' README.md >"$outside/$1/src/main.rs"
    (cd "$outside/$1" && cargo run --quiet)
}

cargo package --quiet --locked --workspace --exclude smc-manual --exclude smc-python
packages=("$outside"/target/package/*.crate)
for package in "${packages[@]}"; do
    tar --list --file "$package" "$(basename "$package" .crate)/README.md" >/dev/null
    for licence in LICENSE-APACHE LICENSE-MIT; do
        tar --extract --to-stdout --file "$package" "$(basename "$package" .crate)/$licence" | cmp - "$licence"
    done
done
from_packages=$(
    {
        echo 'smckit = "*"'
        echo '[patch.crates-io]'
        for package in "${packages[@]}"; do
            tar --extract --touch --file "$package" --directory "$outside"
            folder=$(basename "$package" .crate)
            echo "${folder%-*} = { path = \"$outside/$folder\" }"
        done
    } | run_readme packaged
)
from_git=$(echo "smckit = { git = \"file://$repository\", rev = \"$(git rev-parse HEAD)\" }" | run_readme cloned)
echo "from the packages: $from_packages"
echo "from git:          $from_git"
[[ -n $from_git && $from_git == "$from_packages" ]]

cp tests/data/nile.csv "$outside"
(
    cd "$outside"
    cargo install --quiet --locked --git "file://$repository" --root . smckit-cli
    bin/smc filter local-level nile.csv
)

# Runs the README's Python and the command, in a fresh environment that has installed this.
run_python() {
    python3 -m venv --clear "$outside/python"
    "$outside/python/bin/pip" install --quiet "$1"
    sed -n '/^```python/,/^```$/{/^```$/q;/^```/!p}' README.md >"$outside/readme.py"
    (cd "$outside" && PATH=$outside/python/bin && python readme.py && smc filter local-level nile.csv >/dev/null)
}
target/python/bin/maturin build --quiet --release --manifest-path crates/smc-python/Cargo.toml --out "$outside"
from_wheel=$(run_python "$outside"/smckit-*.whl)
from_source=$(run_python "git+file://$repository#subdirectory=crates/smc-python")
echo "from the wheel:    $from_wheel"
[[ $from_wheel == "$from_git" && $from_source == "$from_git" ]]

cargo install --quiet --locked --root target/mdbook mdbook --version "^0.5"
target/mdbook/bin/mdbook build

for target in aarch64-unknown-linux-gnu x86_64-pc-windows-gnu; do
    rustup --quiet target add "$target"
    RUSTFLAGS="--deny warnings" cargo check --quiet --locked --target "$target" --package smckit-cli
    echo "checked for $target"
done
