# The chart in ./checkout, for the clusters of ../demo/clusters.yaml.
apiVersion: spokework.dev/v1
kind: WorkSet
metadata:
  name: checkout
spec:
  clusterSelector:
    matchLabels: { tier: edge }
  template:
    defaultNamespace: checkout
    createNamespace: true
    workload:
      from:
        - helm:
            chart: ./checkout
            values:
              replicas: ${{ cluster.values.replicas }}
  rollout:
    autoRollback: true
    stages:
      - name: canary
        clusterSelector:
          matchLabels: { ring: canary }
      - name: rest
