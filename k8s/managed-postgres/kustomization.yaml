# The production overlay on a PostgreSQL of your own, whose URL is in a Secret:
#   kubectl -n stepmesh create secret generic managed-postgres --from-file=url=FILE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../production
patches:
  - path: checkpointsvc.yaml
  - target: {name: redis}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
