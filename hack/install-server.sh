#!/usr/bin/env bash
# Usage: install-server.sh redis|valkey|postgres|pgbouncer
#
# Makes sure that the tests find the server, in a version that will do. If neither .tools/bin nor PATH
# has it, unpacks it under .tools, from conda-forge or else from the system's apt mirror. Needs no
# root and changes nothing outside the checkout. Redis 7.0 will do: WAITAOF is tested on Valkey.
set -euo pipefail

product=$1
case $product in
redis | valkey) programs=("$product-server") package=$product-server oldest=7 ;;
postgres) programs=(postgres initdb) package=postgresql oldest=14 ;;
pgbouncer) programs=(pgbouncer) package=pgbouncer oldest=1 ;;
*)
  echo "Usage: $0 redis|valkey|postgres|pgbouncer" >&2
  exit 2
  ;;
esac
program=${programs[0]}
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
home=$tools/$product
launcher=$tools/bin/$program
launchers=("${programs[@]/#/$tools/bin/}")

usable() {
  local version
  version=$("$1" --version 2>/dev/null) && [[ $version =~ (v=| )([0-9]+) ]] && ((BASH_REMATCH[2] >= oldest))
}

# Debian keeps PostgreSQL off PATH, and PgBouncer off that of ordinary users.
from_system() {
  local dir
  for dir in /usr/lib/postgresql/*/bin /usr/sbin; do
    usable "$dir/$program" || continue
    ln -s "${programs[@]/#/$dir/}" "$tools/bin"
    return
  done
  return 1
}

# Each product gets its own environment, because the packages of Redis and Valkey conflict.
from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  "$conda" create --yes --quiet --prefix "$home" --override-channels --channel conda-forge "$package>=$oldest" &&
    ln -s "${programs[@]/#/../$product/bin/}" "$tools/bin"
}

# Debian 12 has Valkey only in backports, so this keeps package lists of its own, which add that
# suite on the mirror that the system already uses.
from_apt() {
  command -v apt-get >/dev/null || return 1
  mkdir -p "$home/lists/partial" "$home/cache" "$home/debs"
  local apt=(apt-get -qq -o "Dir::State::Lists=$home/lists" -o "Dir::Cache=$home/cache" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update || return 1
  if ! "${apt[@]}" --simulate install "$package" >/dev/null 2>&1; then
    local release mirror
    # shellcheck source=/dev/null
    release=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$("${apt[@]}" indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
    { cat /etc/apt/sources.list 2>/dev/null || true; echo "deb $mirror $release-backports main"; } >"$home/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$home/sources.list")
    "${apt[@]}" update || return 1
  fi
  "${apt[@]}" --yes --download-only --no-install-recommends -o "Dir::Cache::Archives=$home/debs" install "$package" || return 1
  local deb
  for deb in "$home"/debs/*.deb; do
    dpkg --extract "$deb" "$home/root" || return 1
  done
  rm -rf "$home/lists" "$home/cache" "$home/debs"
  local name path
  for name in "${programs[@]}"; do
    path=$(cd "$home/root" && find usr -path "*bin/$name" -print -quit) && [[ $path ]] || return 1
    write_launcher "$name" "$path"
  done
}

# Takes a program's name, and its path among the unpacked packages.
write_launcher() {
  cat >"$tools/bin/$1" <<LAUNCHER
#!/bin/sh
root=\$(dirname "\$0")/../$product/root
for dir in "\$root"/usr/lib/*-linux-* "\$root"/lib/*-linux-*; do
  LD_LIBRARY_PATH=\$dir\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH
exec "\$root/$2" "\$@"
LAUNCHER
  chmod +x "$tools/bin/$1"
}

usable "$launcher" && exit
rm -f "${launchers[@]}"
usable "$program" && exit

echo "Installing $program into .tools"
mkdir -p "$tools/bin"
for source in from_system from_conda from_apt; do
  rm -rf "$home" "${launchers[@]}"
  "$source" && usable "$launcher" && exit
done
rm -rf "$home" "${launchers[@]}"

[[ $product != postgres ]] || product=postgresql
if command -v brew >/dev/null; then
  advice="brew install $product"
  # Valkey's formula links redis-* names too, so the two cannot both be linked.
  [[ $product != valkey ]] || advice="brew install --skip-link valkey && ln -s \"\$(brew --prefix valkey)/bin/$program\" $launcher"
elif command -v dnf >/dev/null; then
  advice="sudo dnf install $product"
elif command -v pacman >/dev/null; then
  advice="sudo pacman -S $product"
elif command -v apk >/dev/null; then
  advice="sudo apk add $product"
else
  advice="sudo apt-get install $package"
fi
echo "Could not install $program $oldest or later. Put micromamba on PATH and try again, or run: $advice" >&2
exit 1
