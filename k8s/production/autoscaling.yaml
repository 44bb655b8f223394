# KEDA uses `ca` only in its tls mode, which also demands a certificate and a key.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: stepmesh
spec:
  secretTargetRef:
    - {parameter: token, name: stepmesh-monitor-token, key: token}
    - {parameter: ca, name: stepmesh-client-tls, key: ca.crt}
    - {parameter: cert, name: stepmesh-client-tls, key: tls.crt}
    - {parameter: key, name: stepmesh-client-tls, key: tls.key}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: toolsvc
spec:
  scaleTargetRef: {name: toolsvc}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  cooldownPeriod: 300
  # The first pod must live long enough to register what it hosts, or nothing could ask for it.
  initialCooldownPeriod: 600
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: https://coordinator.stepmesh.svc:7422/pools/default/tools
        valueLocation: tasks
        targetValue: "48" # tasks for each pod: at most STEPMESH_SLOTS
        authMode: bearer,tls
      authenticationRef: {name: stepmesh}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: example-worker
spec:
  scaleTargetRef: {name: example-worker}
  minReplicaCount: 0
  maxReplicaCount: 5
  pollingInterval: 5
  cooldownPeriod: 300
  # The first pod must live long enough to register what it hosts, or nothing could ask for it.
  initialCooldownPeriod: 600
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: https://coordinator.stepmesh.svc:7422/pools/default/example
        valueLocation: tasks
        targetValue: "4" # tasks for each pod: at most STEPMESH_SLOTS
        authMode: bearer,tls
      authenticationRef: {name: stepmesh}
