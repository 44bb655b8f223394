# Copy this folder, rename my-go-worker throughout, and set the image and the pool.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stepmesh
resources:
  - worker.yaml
  - autoscaling.yaml # leave it out without the production overlay
