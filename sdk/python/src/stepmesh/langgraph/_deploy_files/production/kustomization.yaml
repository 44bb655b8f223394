# The project's workers with autoscaling, for a mesh that has Stepmesh's production overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: $kube_namespace
resources:
  - ../base
  - autoscaling.yaml # needs KEDA
  - disruption-budget.yaml
