# Sourced after env.sh. Installs Tensorbook under target/ with an empty cache, apart from the user's own.

installed=$PWD/target/installed
export PATH=$installed/bin:$PATH JUPYTER_PATH=$installed/share/jupyter TENSORBOOK_CACHE_DIR=$installed/cache
rm -rf "$TENSORBOOK_CACHE_DIR"
./install.sh --prefix "$installed"
