# A patch for every workload. A preference, so that a small cluster can still place each pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/part-of: stepmesh}
          matchLabelKeys: [app.kubernetes.io/name]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/part-of: stepmesh}
          matchLabelKeys: [app.kubernetes.io/name]
