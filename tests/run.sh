#!/usr/bin/env bash
# Installs what the tests need, installs Tensorbook under target/, and runs all tests.
# Arguments go to pytest, and skip the Rust tests: tests/run.sh -k closure
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/env.sh
. tests/installed.sh

if [ $# -eq 0 ]; then
    cargo test --release --locked --package tensorbook-kernel
    # With no default feature, this is the build of the library that the runtime has.
    cargo test --release --locked --package tensorbook --no-default-features
fi
# The tests that build in target/ are a group, since they must take turns.
pytest --numprocesses=2 --dist=loadgroup --durations=10 -ra "$@"
