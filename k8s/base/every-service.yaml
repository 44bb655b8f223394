# A patch for coordinator, checkpointsvc, nodeworker and toolsvc.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      containers:
        - name: main
          envFrom:
            - configMapRef: {name: stepmesh-connection}
          env:
            - {name: STEPMESH_HTTP, value: "0.0.0.0:7422"}
            - {name: STEPMESH_AUTH_FILE, value: /etc/stepmesh/auth/tokens.yaml}
            - {name: STEPMESH_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 7422}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Lets Services drop the pod before it stops listening.
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: auth, mountPath: /etc/stepmesh/auth, readOnly: true}
      volumes:
        - {name: auth, secret: {secretName: stepmesh-auth}}
