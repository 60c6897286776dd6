#!/usr/bin/env bash
# Installs what the tests need, installs Tensorbook under target/, and runs all tests.
# Arguments go to pytest, and skip the Rust tests: tests/run.sh -k closure
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/env.sh
. tests/installed.sh

if [ $# -eq 0 ]; then
    cargo test --release --locked --package tensorbook-kernel
    cargo test --release --locked --package tensorbook
fi
pytest --numprocesses=2 --dist=worksteal --durations=10 -ra "$@"
