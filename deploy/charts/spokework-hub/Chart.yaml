apiVersion: v2
name: spokework-hub
description: The Spokework hub, with a three-node NATS or on one that you run
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
