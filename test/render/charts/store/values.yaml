global:
  version: 1
legacy: true
db:
  port: 5432
cache:
  enabled: false
  port: 6379
