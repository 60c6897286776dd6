# Sourced from the top of the checkout before a benchmark: `. tests/bench/env.sh`.
# Installs Tensorbook under target/, and evcxr_jupyter beside it as the kernel `rust`.

. tests/env.sh
. tests/installed.sh
[ -x "$tools/evcxr/bin/evcxr_jupyter" ] ||
    cargo install --locked evcxr_jupyter --version 0.22.0 --root "$tools/evcxr"
JUPYTER_PATH=$tools/evcxr/jupyter "$tools/evcxr/bin/evcxr_jupyter" --install >/dev/null
export JUPYTER_PATH=$JUPYTER_PATH:$tools/evcxr/jupyter PYTHONPATH=$PWD/tests
