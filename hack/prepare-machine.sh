#!/usr/bin/env bash
# Installs the system's packages that the tests need and that the machine lacks. Where it may not, it changes nothing,
# prints the commands that will, and fails. All else that the tests need goes under .tools, and needs no permission.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:$PWD/.tools/bin

has() { command -v "$1" >/dev/null; }

stop() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Go fetches the release that go.mod asks for by itself.
has go || stop "Go is not on PATH. Install it from https://go.dev/dl"
"${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
  stop "${PYTHON:-python3} is missing, or older than 3.11. Name a newer Python, as in: make test PYTHON=python3.12"
{ has npm && node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b >= 2019 ? 0 : 1)'; } ||
  stop "Node.js 20.19 or later, with npm, is not on PATH. Install it from https://nodejs.org"

has_browser() {
  local name
  for name in ${CHROMIUM:+"$CHROMIUM"} chromium chromium-browser google-chrome; do
    "$name" --version >/dev/null 2>&1 && return
  done
  return 1
}
# The race detector needs it.
has_compiler() { "$(go env CC)" -E -x c - <<<'#include <stdlib.h>' >/dev/null 2>&1; }
has_venv() { [[ -x .tools/uv/bin/uv ]] || python3 -c 'import ensurepip, venv' 2>/dev/null; }
# Kubernetes' API server and the other programs of test/deploy come from conda-forge.
has_conda() { has kube-apiserver || has micromamba || has mamba || has conda; }

# Sets `install` to the package manager's command, and `packages` to its names for what is missing.
survey() {
  local compiler=(gcc) venv=() conda=(micromamba)
  install=''
  packages=()
  if has apt-get; then
    install='apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends'
    compiler=(gcc libc6-dev)
    venv=(python3-venv)
    apt-cache show micromamba >/dev/null 2>&1 || conda=()
  elif has dnf; then
    install='dnf install --assumeyes'
  elif has pacman; then
    install='pacman --sync --refresh --needed --noconfirm'
    conda=()
  elif has apk; then
    install='apk add'
    compiler=(gcc musl-dev)
  else
    conda=()
  fi
  has_browser || packages+=(chromium)
  has_compiler || packages+=("${compiler[@]}")
  has_venv || packages+=(${venv[@]+"${venv[@]}"})
  has git || packages+=(git)
  has openssl || packages+=(openssl)
  # conda-forge has none. With apt, install-server.sh unpacks it under .tools.
  has apt-get || has pgbouncer || packages+=(pgbouncer)
  conda_is_packaged=${#conda[@]}
  has_conda || packages+=(${conda[@]+"${conda[@]}"})
}

survey
advice=()
if ! has_conda && ((!conda_is_packaged)); then
  advice+=("The tests need micromamba on PATH, and this system has no package of it. Its makers' installer needs no root:"
    '  "${SHELL}" <(curl -L https://micro.mamba.pm/install.sh)')
fi
if ((${#packages[@]})); then
  command="$install ${packages[*]}"
  if [[ ! $install ]]; then
    advice+=("The tests need these programs on PATH: ${packages[*]}. CHROMIUM may name a Chrome that is elsewhere.")
  elif [[ $(id -u) == 0 ]]; then
    as_root=(sh -c)
  elif sudo -n true 2>/dev/null; then
    as_root=(sudo -n sh -c)
  else
    advice+=("The tests need packages that only root may install:" "  sudo sh -c '$command'")
  fi
fi
((${#advice[@]} == 0)) || stop "${advice[@]}" "Then run make again."
((${#packages[@]})) || exit 0

echo "Installing the system's packages: ${packages[*]}"
"${as_root[@]}" "$command" || stop "This command has failed. Make it pass, and then run make again:" "  $command"
survey
((${#packages[@]} == 0)) || stop "These still do not work: ${packages[*]}. CHROMIUM may name a Chrome that does."
