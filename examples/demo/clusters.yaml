apiVersion: spokework.dev/v1
kind: Cluster
metadata:
  name: edge-1
  labels:
    tier: edge
    ring: canary
spec:
  values:
    region: eu
    replicas: 1
---
apiVersion: spokework.dev/v1
kind: Cluster
metadata:
  name: edge-2
  labels:
    tier: edge
spec:
  values:
    region: us
    replicas: 3
