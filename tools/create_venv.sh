#!/bin/sh
# Create .venv on the Python version in .python-version, or on the interpreter that $PYTHON names.
set -eu
cd "$(dirname "$0")/.."
version=$(cat .python-version)
fetched_prefix=$PWD/.python

get_version() {
  "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null
}

find_python() {
  for candidate in "python$version" python3 python "$fetched_prefix/bin/python"; do
    if [ "$(get_version "$candidate")" = "$version" ]; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

fetch_python() {
  if command -v uv >/dev/null && uv python install --no-bin "$version" >&2; then
    uv python find --system "$version"
    return
  fi
  for manager in micromamba mamba conda; do
    if command -v "$manager" >/dev/null &&
      "$manager" create --yes --quiet --prefix "$fetched_prefix" --override-channels --channel conda-forge \
        "python=$version" >&2; then
      echo "$fetched_prefix/bin/python"
      return
    fi
  done
  cat >&2 <<EOF
error: Python $version is not installed, and neither uv nor conda could fetch it. Do one of these, then run make again:
  - install uv (https://docs.astral.sh/uv/), for example with: pipx install uv
  - install Python $version from https://www.python.org/downloads/
  - name an installed Python 3.12 or 3.13: make PYTHON=python3.12
EOF
  return 1
}

python=${PYTHON:-$(find_python || fetch_python)}
if [ ! -x .venv/bin/pip ] || [ "$(get_version .venv/bin/python)" != "$(get_version "$python")" ]; then
  "$python" -m venv --clear .venv
fi
