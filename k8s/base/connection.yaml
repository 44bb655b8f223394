# How to reach the mesh. Its name has no hash, so that workers which are applied on their own can use it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stepmesh-connection
data:
  STEPMESH_ADDRESS: coordinator:7420
  STEPMESH_GATEWAY: nodeworker:7423
