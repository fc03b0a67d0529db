replicas: 1
tag: "1.27"
progressDeadlineSeconds: 600
