# A USB Coral takes a new device node when Frigate loads its firmware, and a node handed over by
# expose cannot follow it. So this pod goes by the shipped label, and needs privilege for the bus.
# In Frigate's config: detectors: {coral: {type: edgetpu, device: usb}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: frigate-usb}
spec:
  # A second pod could not have the device while the first holds it.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: frigate-usb}
  template:
    metadata:
      labels: {app: frigate-usb}
    spec:
      nodeSelector:
        feature.node.kubernetes.io/custom-coral-usb: "true"
      containers:
        - name: frigate
          image: registry.example.com/frigate:stable
          securityContext: {privileged: true}
          volumeMounts:
            - {name: usb, mountPath: /dev/bus/usb}
            - {name: config, mountPath: /config}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: usb, hostPath: {path: /dev/bus/usb}}
        - {name: config, persistentVolumeClaim: {claimName: frigate}}
        - {name: shm, emptyDir: {medium: Memory}}
