apiVersion: v2
name: store
version: 1.0.0
kubeVersion: ">=1.25.0-0"
dependencies:
  - { name: db, version: 1.0.0 }
  - { name: db, version: 1.0.0, alias: cache, condition: cache.enabled }
