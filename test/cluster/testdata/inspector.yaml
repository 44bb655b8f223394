# Sees the node's processes and control groups, since Stepmesh's image has no shell to look from.
apiVersion: v1
kind: Pod
metadata:
  name: inspector
spec:
  hostPID: true
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: pause:dev
      securityContext: {privileged: true}
      volumeMounts:
        - {name: cgroup, mountPath: /cgroup, readOnly: true}
  volumes:
    - {name: cgroup, hostPath: {path: /sys/fs/cgroup}}
