# A cluster's labels decide what it gets, and its values go into the chart.
apiVersion: spokework.dev/v1
kind: Cluster
metadata:
  name: edge-1
  labels: { tier: edge, ring: canary }
spec:
  values: { replicas: 1 }
---
apiVersion: spokework.dev/v1
kind: Cluster
metadata:
  name: edge-2
  labels: { tier: edge, ring: stable }
spec:
  values: { replicas: 2 }
