#!/usr/bin/env bash
# Usage: install-server.sh redis|valkey
#
# Makes sure that the tests find the server at version 7 or later. If neither .tools/bin nor PATH
# has it, unpacks it under .tools, from conda-forge or else from the system's apt mirror. Needs no
# root and changes nothing outside the checkout. Redis 7.0 will do: WAITAOF is tested on Valkey.
set -euo pipefail

product=$1
program=$product-server
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
home=$tools/$product
launcher=$tools/bin/$program

usable() {
  local version
  version=$("$1" --version 2>/dev/null) && [[ $version =~ v=([0-9]+) ]] && ((BASH_REMATCH[1] >= 7))
}

# Each product gets its own environment, because the two packages conflict.
from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  "$conda" create --yes --quiet --prefix "$home" --override-channels --channel conda-forge "$program>=7" &&
    ln -s "../$product/bin/$program" "$launcher"
}

# Debian 12 has Valkey only in backports, so this keeps package lists of its own, which add that
# suite on the mirror that the system already uses.
from_apt() {
  command -v apt-get >/dev/null || return 1
  mkdir -p "$home/lists/partial" "$home/cache" "$home/debs"
  local apt=(apt-get -qq -o "Dir::State::Lists=$home/lists" -o "Dir::Cache=$home/cache" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update || return 1
  if ! "${apt[@]}" --simulate install "$program" >/dev/null 2>&1; then
    local release mirror
    # shellcheck source=/dev/null
    release=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$("${apt[@]}" indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
    { cat /etc/apt/sources.list 2>/dev/null || true; echo "deb $mirror $release-backports main"; } >"$home/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$home/sources.list")
    "${apt[@]}" update || return 1
  fi
  "${apt[@]}" --yes --download-only --no-install-recommends -o "Dir::Cache::Archives=$home/debs" install "$program" || return 1
  local deb
  for deb in "$home"/debs/*.deb; do
    dpkg --extract "$deb" "$home/root" || return 1
  done
  rm -rf "$home/lists" "$home/cache" "$home/debs"
  cat >"$launcher" <<LAUNCHER
#!/bin/sh
root=\$(dirname "\$0")/../$product/root
for dir in "\$root"/usr/lib/*-linux-* "\$root"/lib/*-linux-*; do
  LD_LIBRARY_PATH=\$dir\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH
exec "\$root/usr/bin/$program" "\$@"
LAUNCHER
  chmod +x "$launcher"
}

usable "$launcher" && exit
rm -f "$launcher"
usable "$program" && exit

echo "Installing $program into .tools"
mkdir -p "$tools/bin"
for source in from_conda from_apt; do
  rm -rf "$home" "$launcher"
  "$source" && usable "$launcher" && exit
done
rm -rf "$home" "$launcher"

if command -v brew >/dev/null; then
  advice="brew install $product"
  # Valkey's formula links redis-* names too, so the two cannot both be linked.
  [[ $product == redis ]] || advice="brew install --skip-link valkey && ln -s \"\$(brew --prefix valkey)/bin/$program\" $launcher"
elif command -v dnf >/dev/null; then
  advice="sudo dnf install $product"
elif command -v pacman >/dev/null; then
  advice="sudo pacman -S $product"
elif command -v apk >/dev/null; then
  advice="sudo apk add $product"
else
  advice="sudo apt-get install $program"
fi
echo "Could not install $program 7 or later. Put micromamba on PATH and try again, or run: $advice" >&2
exit 1
