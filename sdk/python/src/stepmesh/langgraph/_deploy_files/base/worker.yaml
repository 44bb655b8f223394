apiVersion: apps/v1
kind: Deployment
metadata:
  name: $name
  labels: {app.kubernetes.io/name: $name, app.kubernetes.io/component: project}
spec:
  # A new pod must be ready before an old one drains, so a build that cannot load replaces nothing.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: $name}
  template:
    metadata:
      labels: {app.kubernetes.io/name: $name, app.kubernetes.io/component: project}
    spec:
      # It covers the drain, which should outlast your longest task, and then the end of the project's lifespan.
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: $image
          command: $command
          envFrom:
            # The project's "env". `stepmesh deploy-files --secret` prints it.
            - secretRef: {name: $secret, optional: $secret_is_optional}
            - configMapRef: {name: stepmesh-connection}
          env:
            - {name: STEPMESH_NAMESPACE, value: $namespace}
            - {name: STEPMESH_SLOTS, value: "32"}
            - {name: STEPMESH_DRAIN_TIMEOUT, value: 300s}
            - {name: STEPMESH_WORKER_LISTEN, value: "0.0.0.0:7424"}
            - {name: STEPMESH_TOKEN_FILE, value: /etc/stepmesh/token/token}
            - {name: HOME, value: /tmp}
          ports:
            - {name: health, containerPort: 7424}
          # The port opens once the project has been imported, which may take ten minutes.
          startupProbe:
            tcpSocket: {port: health}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 7424}
            periodSeconds: 3
            timeoutSeconds: 3
          # The health check fails while the mesh is away, which a restart would not mend.
          livenessProbe:
            tcpSocket: {port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /etc/stepmesh/token, readOnly: true}
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: token, secret: {secretName: $token}}
        - {name: tls, secret: {secretName: stepmesh-client-tls}}
        - {name: tmp, emptyDir: {}}
