# spokework import -f examples/import/ocm.yaml | spokework apply -f -
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata:
  name: banner
  namespace: retail
spec:
  placementRefs:
    - name: edge
      rolloutStrategy:
        type: Progressive
        progressive:
          maxConcurrency: 2
          progressDeadline: 5m
  manifestWorkTemplate:
    workload:
      manifests:
        - apiVersion: v1
          kind: ConfigMap
          metadata:
            name: banner
            namespace: default
          data:
            text: Free shipping
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: edge
  namespace: retail
spec:
  clusterSets: [global]
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels:
            tier: edge
