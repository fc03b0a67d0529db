resources: [../base]
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: features
      data:
        newCheckout: "true"
