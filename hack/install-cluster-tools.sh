#!/usr/bin/env bash
# Usage: install-cluster-tools.sh
#
# Unpacks under .tools/cluster what test/cluster needs, from conda-forge and the system's apt mirror, which
# must be Debian 12's on amd64. Needs no root, and changes nothing outside the checkout.
#
#   host                  QEMU and Debian's kernel, with the libraries that the system lacks
#   kubernetes            Kubernetes, etcd and CoreDNS
#   node                  the virtual machine's files
#   pause, redis, python  the files of those images
#   buildah, base         a builder of images, and the files that stand in for python:3.11-slim under it
set -euo pipefail
umask 022
PATH=$PATH:/usr/sbin:/sbin

script=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
home=$(dirname "$(dirname "$script")")/.tools/cluster
cmp --silent "$script" "$home/installed" && exit

if ! conda=$(command -v micromamba || command -v mamba || command -v conda) || ! command -v apt-get >/dev/null; then
  echo "The test cluster needs Debian 12 on amd64, with micromamba on PATH." >&2
  exit 1
fi
echo "Installing the test cluster's programs into .tools/cluster"
rm -rf "$home"
mkdir -p "$home/work/lists/partial" "$home/work/cache"
cd "$home"

apt=(apt-get -qq -o "Dir::State::Lists=$home/work/lists" -o "Dir::Cache=$home/work/cache" -o Debug::NoLocking=1
  -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update

# Usage: unpack FOLDER STATUS PACKAGE...
# Leaves out the dependencies that the dpkg status file STATUS lists as installed.
unpack() {
  local folder=$1 status=$2
  shift 2
  mkdir -p "work/$folder"
  "${apt[@]}" --yes --download-only --reinstall --no-install-recommends -o "Dir::State::status=$status" \
    -o "Dir::Cache::Archives=$home/work/$folder" install "$@"
  for deb in "work/$folder"/*.deb; do
    dpkg --extract "$deb" "$folder"
  done
  # The node loads images on an emulated processor, where every megabyte counts.
  rm -rf "$folder"/usr/share/{doc,info,locale,man} "$folder"/usr/lib/*/gconv
}

from_conda() {
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$home/$1" "${@:2}"
}

nothing=$home/work/status
touch "$nothing"

unpack host /var/lib/dpkg/status qemu-system-x86 qemu-system-common qemu-system-data seabios
from_conda kubernetes --no-deps kubernetes-{server,node,client}=1.34 etcd coredns

unpack node "$nothing" busybox-static containerd runc containernetworking-plugins nftables kmod mount
kernel=$("${apt[@]}" --simulate -o "Dir::State::status=$nothing" install linux-image-cloud-amd64 |
  awk '$1 == "Inst" && $2 ~ /^linux-image-[0-9]/ { print $2 }')
(cd work && "${apt[@]}" download "$kernel")
dpkg --extract work/linux-image-*.deb work/kernel
mv work/kernel/boot/vmlinuz-* host/vmlinuz
mv work/kernel/lib/modules node/lib/
(exec -a depmod node/bin/kmod --basedir "$home/node" "${kernel#linux-image-}")
cp kubernetes/bin/{kubelet,kube-proxy} node/usr/bin/
mkdir -p node/{dev,proc,sys,run,tmp}

install -D node/bin/busybox pause/bin/busybox
for program in cat cut grep sh sleep touch; do
  ln -s busybox "pause/bin/$program"
done

unpack redis "$nothing" libc6
from_conda work/redis-server redis-server=8.8
mkdir -p redis/usr/local/{bin,lib}
cp work/redis-server/bin/redis-{server,cli} redis/usr/local/bin/
ldd work/redis-server/bin/redis-{server,cli} | awk '$3 ~ /work\/redis-server/ { print $3 }' | sort -u |
  xargs cp --target-directory redis/usr/local/lib

unpack python "$nothing" python3-minimal libpython3-stdlib libstdc++6
mkdir -p python/usr/local/bin
ln -s ../../bin/python3 python/usr/local/bin/python
python3 -m venv work/venv
work/venv/bin/pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: --python-version 3.11 \
  --target python/usr/lib/python3/dist-packages --constraint <(grep -E '^(grpcio|protobuf)==' \
  "$(dirname "$script")/python/requirements.txt") grpcio protobuf
# A read-only file system cannot keep what Python compiles.
python/usr/bin/python3 -m compileall -q -f --invalidation-mode unchecked-hash python/usr/lib/python3*

from_conda buildah buildah netavark
unpack base "$nothing" python3-pip dash coreutils libstdc++6
mkdir -p base/usr/local/bin
mkdir -m 1777 -p base/tmp
ln -s ../../bin/python3 base/usr/local/bin/python
rm base/usr/lib/python3.11/EXTERNALLY-MANAGED
base/usr/bin/python3 -m compileall -q -f --invalidation-mode unchecked-hash base/usr/lib/python3*

rm -rf work
cp "$script" installed
