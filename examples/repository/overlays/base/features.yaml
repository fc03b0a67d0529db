apiVersion: v1
kind: ConfigMap
metadata:
  name: features
data:
  newCheckout: "false"
