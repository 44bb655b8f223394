apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stepmesh
labels:
  - pairs: {app.kubernetes.io/part-of: stepmesh}
    includeTemplates: true
resources:
  - namespace.yaml
  - connection.yaml
  - coordinator.yaml
  - checkpointsvc.yaml
  - nodeworker.yaml
  - toolsvc.yaml
  - example-worker.yaml
  - nats.yaml
  - redis.yaml
configMapGenerator:
  - {name: nats, files: [nats.conf]}
  - {name: redis, files: [redis.conf]}
  - {name: tools, files: [tools.yaml]}
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: every-service.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
