apiVersion: spokework.dev/v1
kind: WorkSet
metadata:
  name: features
spec:
  clusterSelector:
    matchLabels: { tier: edge }
  template:
    defaultNamespace: features
    createNamespace: true
    workload:
      from:
        - kustomize: ../overlays/${{ cluster.labels.ring }}
