# spokework import -f examples/import/argo-cd.yaml
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shop
spec:
  goTemplate: true
  generators:
    - clusters:
        selector:
          matchLabels:
            tier: edge
  template:
    metadata:
      name: shop-{{ .name }}
    spec:
      project: retail
      source:
        repoURL: https://git.example.com/fleet.git
        path: charts/shop
        helm:
          releaseName: shop
          valueFiles:
            - values-{{ .metadata.labels.ring }}.yaml
          parameters:
            - name: web.replicas
              value: "3"
      destination:
        server: "{{ .server }}"
        namespace: shop
      syncPolicy:
        automated:
          prune: true
        syncOptions:
          - CreateNamespace=true
