# checkout.yaml with an image that crashes under `spokework dev`, and a short deadline so that the canary fails soon.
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
              tag: fail
              progressDeadlineSeconds: 10
  rollout:
    autoRollback: true
    stages:
      - name: canary
        clusterSelector:
          matchLabels: { ring: canary }
      - name: rest
