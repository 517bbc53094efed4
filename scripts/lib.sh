# What the other scripts share. Source it.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian 12's names for what every build needs.
core_packages=(g++ make cmake ninja-build ccache pkg-config libboost-dev nlohmann-json3-dev libfmt-dev libcli11-dev
  liburing-dev libwslay-dev libssl-dev)

# require_packages PACKAGE... installs those that are missing, with the core ones. Without apt, it only names them.
require_packages() {
  local wanted=("${core_packages[@]}" "$@") missing=() package
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. If the build fails, install your system's equivalents of: ${wanted[*]}" >&2
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 || true  # One broken source need not stop packages from the others.
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure_tree FOLDER [CMAKE_ARGUMENT...] leaves the generator of an existing tree alone.
configure_tree() {
  local folder=$1
  shift
  if [[ ! -f $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then set -- -G Ninja "$@"; fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "$@" >/dev/null
}

# build_target FOLDER TARGET
build_target() {
  cmake --build "$1" --target "$2" --parallel "$(getconf _NPROCESSORS_ONLN)"
}

# build_tree FOLDER [CMAKE_ARGUMENT...]
build_tree() {
  configure_tree "$@"
  build_target "$1" all
}

# test_tree FOLDER [CTEST_ARGUMENT...]
test_tree() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(getconf _NPROCESSORS_ONLN)" "${@:2}"
}
