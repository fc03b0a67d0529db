apiVersion: spokework.dev/v1
kind: WorkSet
metadata:
  name: webshop
spec:
  clusterSelector:
    matchLabels: { tier: edge }
  template:
    defaultNamespace: webshop
    createNamespace: true
    workload:
      from:
        - helm:
            chart: ../charts/webshop
            values:
              replicas: ${{ cluster.values.replicas }}
              tag: "1.27"
  rollout:
    autoRollback: true
    stages:
      - name: canary
        clusterSelector:
          matchLabels: { ring: canary }
      - name: rest
