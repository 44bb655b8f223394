# Nothing reaches a pod of this namespace but what is listed here. Outgoing traffic is left open,
# since workers call models and tools, and services export traces.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: api
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [coordinator, nodeworker]}
  ingress:
    - ports: [{port: 7420}, {port: 7422}, {port: 7423}]
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {stepmesh-access: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keda-and-prometheus
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  ingress:
    - ports: [{port: 7422}]
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [keda, monitoring]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: checkpointsvc
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: checkpointsvc}
  ingress:
    - ports: [{port: 7421}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: coordinator}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis}
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: checkpointsvc}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nats}
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [coordinator, nodeworker, toolsvc]}
        - podSelector:
            matchLabels: {app.kubernetes.io/component: worker}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: nats}
    # For the example tool, queue_health.
    - ports: [{port: 8222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: toolsvc}
