#!/usr/bin/env bash
# Usage: install-deploy-tools.sh
#
# Puts under .tools what test/deploy needs: programs from conda-forge, unless PATH has them
# all, and the definitions of KEDA's and the Prometheus Operator's resources from their Go modules.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
programs=(kube-apiserver kubectl etcd kustomize prometheus docker-compose)
packages=("kubernetes-server=1.34" "kubernetes-client=1.34" etcd "kustomize>=5.4" prometheus "docker-compose>=2")
mkdir -p "$tools/bin" "$tools/crds"

found() {
  for program; do
    [[ -x $tools/bin/$program ]] || command -v "$program" >/dev/null || return 1
  done
}

if ! found "${programs[@]}"; then
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Put micromamba on PATH and try again, or install these yourself: ${programs[*]}" >&2
    exit 1
  fi
  echo "Installing ${programs[*]} into .tools"
  rm -rf "$tools/deploy"
  # They are Go programs, which run without the node's programs that the server's package asks for.
  "$conda" create --yes --quiet --no-deps --prefix "$tools/deploy" --override-channels --channel conda-forge "${packages[@]}"
  for program in "${programs[@]}"; do
    ln -sf "../deploy/bin/$program" "$tools/bin/$program"
  done
fi

# Redis's probes use it. install-server.sh leaves it beside the server.
if ! found redis-cli; then
  if [[ -x $tools/redis/bin/redis-cli ]]; then
    ln -sf ../redis/bin/redis-cli "$tools/bin/redis-cli"
  else
    sed 's/redis-server/redis-cli/' "$tools/bin/redis-server" >"$tools/bin/redis-cli"
    chmod +x "$tools/bin/redis-cli"
  fi
fi

# Usage: definitions MODULE@VERSION FOLDER FILE...
definitions() {
  local module=$1 folder=$2
  shift 2
  (cd / && go mod download "$module")
  for file; do
    install -m 644 "$(go env GOMODCACHE)/$module/$folder/$file" "$tools/crds/"
  done
}
definitions github.com/kedacore/keda/v2@v2.20.2 config/crd/bases keda.sh_{scaledobjects,triggerauthentications}.yaml
definitions github.com/prometheus-operator/prometheus-operator@v0.94.1 example/prometheus-operator-crd \
  monitoring.coreos.com_{podmonitors,prometheusrules}.yaml
