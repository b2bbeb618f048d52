# shellcheck shell=bash

has() {
  command -v "$1" >/dev/null
}

# Takes Debian's names for packages.
install_packages() {
  (($# > 0)) || return 0
  if ! has apt-get; then
    echo "Install these, or their like, and run this again: $*" >&2
    return 1
  fi
  local -a as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# Makes a virtual environment with the packages of a requirements file, unless it has them already.
install_python_packages() {
  local -r venv="$1" requirements="$2"
  cmp --silent "$requirements" "$venv/installed" && return 0
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$venv/installed"
}

# Installs pinned npm packages, each given as NAME@VERSION, under target/tools/node.
install_node_packages() {
  local -r folder=target/tools/node
  local package
  for package in "$@"; do
    grep --quiet --no-messages "\"version\": \"${package##*@}\"" "$folder/node_modules/${package%@*}/package.json" ||
      npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error --save-exact "$package"
  done
}
