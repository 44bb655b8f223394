apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: $name
spec:
  scaleTargetRef: {name: $name}
  # Never zero: a project's auth and routes need a worker, and are not counted as tasks.
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: $count_url
        valueLocation: tasks
        targetValue: "24" # tasks for each pod: at most STEPMESH_SLOTS
        authMode: bearer,tls
      authenticationRef: {name: stepmesh}
