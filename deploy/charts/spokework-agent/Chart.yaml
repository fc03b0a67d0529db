apiVersion: v2
name: spokework-agent
description: The Spokework agent, which applies a hub's works to this cluster
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
