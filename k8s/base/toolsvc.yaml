apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolsvc
  labels: {app.kubernetes.io/name: toolsvc, app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: toolsvc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolsvc, app.kubernetes.io/component: service}
    spec:
      # The drain outlasts a tool's default timeout, so that scaling down cuts no call off.
      terminationGracePeriodSeconds: 330
      containers:
        - name: main
          image: stepmesh:dev
          command: [stepmesh, toolsvc, --config, /etc/stepmesh/tools/tools.yaml]
          env:
            - {name: STEPMESH_SLOTS, value: "64"}
            - {name: STEPMESH_DRAIN_TIMEOUT, value: 310s}
            - {name: STEPMESH_TOKEN_FILE, value: /etc/stepmesh/token/token}
            - name: NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: worker-password}}
            - {name: STEPMESH_NATS, value: "nats://worker:$(NATS_PASSWORD)@nats:4222"}
            - {name: GOMEMLIMIT, value: 900MiB}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: token, mountPath: /etc/stepmesh/token, readOnly: true}
            - {name: tools, mountPath: /etc/stepmesh/tools, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: token, secret: {secretName: stepmesh-worker-token}}
        - {name: tools, configMap: {name: tools}}
        - {name: tmp, emptyDir: {}}
