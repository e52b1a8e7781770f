# Goes with ../intel-gpu-shared.yaml or ../intel-gpu-plugin.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: transcoder}
spec:
  replicas: 3
  selector:
    matchLabels: {app: transcoder}
  template:
    metadata:
      labels: {app: transcoder}
    spec:
      containers:
        - name: transcoder
          image: registry.example.com/transcoder:1.0
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {gpu.intel.com/i915: 1, memory: 1Gi}
