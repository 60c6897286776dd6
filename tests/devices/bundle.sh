#!/usr/bin/env bash
# Builds target/tensorbook-gpu.tar.gz: the tests and benchmarks, for a GPU machine that has no Rust toolchain.
# There: tar xzf tensorbook-gpu.tar.gz && tensorbook-gpu/run.sh
set -euo pipefail
cd "$(dirname "$0")/../.."
bundle=target/tensorbook-gpu
rm -rf "$bundle"
mkdir -p "$bundle"

for target in --test=tensor --test=devices --bench=gpu; do
    program=$(cargo test --release --locked --package tensorbook --no-default-features --no-run --message-format=json "$target" |
        python3 -c 'import json, sys; print(*filter(None, (json.loads(line).get("executable") for line in sys.stdin)))')
    strip -o "$bundle/${target#*=}" "$program"
done
cp tests/devices/run-on-gpu.sh "$bundle/run.sh"
tar czf "$bundle.tar.gz" -C target tensorbook-gpu
du -h "$bundle.tar.gz"
