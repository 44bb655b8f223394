apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: stepmesh
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: stepmesh, app.kubernetes.io/component: service}
  podMetricsEndpoints:
    - port: http
      scheme: https
      interval: 15s
      authorization:
        credentials: {name: stepmesh-monitor-token, key: token}
      tlsConfig:
        # Pods are scraped by address. Every service's certificate has this name.
        serverName: stepmesh-metrics
        ca:
          secret: {name: stepmesh-client-tls, key: ca.crt}
      relabelings:
        - {action: replace, targetLabel: job, replacement: stepmesh}
        - {action: replace, targetLabel: service, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]}
