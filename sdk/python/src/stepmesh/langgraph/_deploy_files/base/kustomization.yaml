# The project's workers, for a mesh that Stepmesh's own manifests have installed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: $kube_namespace
resources:
  - worker.yaml
