# Goes with ../frigate-with-a-coral.yaml. You supply the image and the claim.
# In Frigate's config: detectors: {coral: {type: edgetpu, device: pci}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: frigate}
spec:
  # A second pod could not have the device while the first holds it.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: frigate}
  template:
    metadata:
      labels: {app: frigate}
    spec:
      containers:
        - name: frigate
          image: registry.example.com/frigate:stable
          resources:
            limits: {example.com/coral: 1}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: config, persistentVolumeClaim: {claimName: frigate}}
        - {name: shm, emptyDir: {medium: Memory}}
