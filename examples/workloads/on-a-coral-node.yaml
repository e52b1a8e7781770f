# Goes with ../label-homelab-devices.yaml. The label picks the node; it does not hand over the device.
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference}
spec:
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      nodeSelector:
        feature.node.kubernetes.io/custom-coral-tpu: "true"
      containers:
        - {name: inference, image: registry.example.com/inference:1.0}
