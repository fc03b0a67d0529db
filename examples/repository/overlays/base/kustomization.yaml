resources: [features.yaml]
