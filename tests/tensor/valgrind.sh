#!/bin/bash
# Runs the tensor tests, or those that the arguments name, under Valgrind's memcheck.
# Valgrind has no AVX-512, so this covers the AVX2 code; set TENSORBOOK_SIMD=baseline for the portable code.
set -eu
cd "$(dirname "$0")/../.."
. tests/env.sh
# Its emulation of vector instructions loses some NaNs that the CPU keeps, so those inputs are left out.
export TENSORBOOK_TEST_FINITE=1
runner='["valgrind", "--quiet", "--error-exitcode=1", "--fair-sched=yes", "--partial-loads-ok=no"]'
cargo test --release -p tensorbook --no-default-features --test tensor --config "target.'cfg(unix)'.runner = $runner" -- \
    --skip each_function_is_within_its_stated_error "$@"
