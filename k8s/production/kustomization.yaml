# Replicas, mutual TLS, network policies, autoscaling and monitoring. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stepmesh
labels:
  - pairs: {app.kubernetes.io/part-of: stepmesh}
resources:
  - ../base
  - disruption-budgets.yaml
  - network-policies.yaml
  - autoscaling.yaml # needs KEDA
  - scraping.yaml # needs the Prometheus Operator
  - alerts.yaml # likewise
replicas:
  - {name: coordinator, count: 3}
  - {name: checkpointsvc, count: 2}
  - {name: nodeworker, count: 2}
  - {name: nats, count: 3}
configMapGenerator:
  - {name: nats, behavior: merge, files: [nats-cluster.conf]}
  - name: dashboard
    files: [stepmesh.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
patches:
  - path: spreading.yaml
    target: {kind: Deployment|StatefulSet}
  - path: tls-services.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
  - path: tls.yaml
  - path: nats-cluster.yaml
