apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: my-go-worker
spec:
  scaleTargetRef: {name: my-go-worker}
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
        url: https://coordinator.stepmesh.svc:7422/pools/default/default
        valueLocation: tasks
        targetValue: "48" # tasks for each pod: at most STEPMESH_SLOTS
        authMode: bearer,tls
      authenticationRef: {name: stepmesh}
