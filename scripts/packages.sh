#!/usr/bin/env bash
# Checks the last commit as a user gets it: packaged, from git, installed, and for other platforms.
# It needs what scripts/test.sh installs, and rustup.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
export CARGO_TARGET_DIR=$repository/target/packages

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

# In a folder that it has packaged in before, cargo would verify against its old copies of this version.
cargo package --quiet --locked --workspace --target-dir "$outside/target"
packages=("$outside"/target/package/*.crate)
for package in "${packages[@]}"; do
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

for target in aarch64-unknown-linux-gnu x86_64-pc-windows-gnu; do
    rustup --quiet target add "$target"
    RUSTFLAGS="--deny warnings" cargo check --quiet --locked --target "$target" --package smckit-cli
    echo "checked for $target"
done
