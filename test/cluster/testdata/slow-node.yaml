# Fits pods to the node's emulated processors, so that the manifests can be applied as they are.
# It changes only CPU requests and the timing of probes.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: slow-node
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: stepmesh}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - {name: has-probes, expression: "has(object.spec.containers[0].readinessProbe)"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # A probe that starts a process costs seconds there.
        expression: >
          [
            JSONPatch{op: "add", path: "/spec/containers/0/resources/requests/cpu", value: "25m"},
            JSONPatch{op: "add", path: "/spec/containers/0/readinessProbe/timeoutSeconds", value: 30},
            JSONPatch{op: "add", path: "/spec/containers/0/readinessProbe/periodSeconds",
              value: has(object.spec.containers[0].readinessProbe.exec) ? 20 : 6},
            JSONPatch{op: "add", path: "/spec/containers/0/livenessProbe/timeoutSeconds", value: 30},
            JSONPatch{op: "add", path: "/spec/containers/0/livenessProbe/periodSeconds", value: 40}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: slow-node
spec:
  policyName: slow-node
