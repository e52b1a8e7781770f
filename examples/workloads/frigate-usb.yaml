# Goes with the shipped rules/coral-usb.yaml. You supply the image and the claim.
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
      containers:
        - name: frigate
          image: registry.example.com/frigate:stable
          resources:
            # This also picks the node.
            limits: {hwrules.io/coral-usb: 1}
          securityContext:
            allowPrivilegeEscalation: false
            # Frigate runs as root, which could otherwise make nodes for other USB devices. The controller
            # would drop this too, but then the pod is refused while the controller is down.
            capabilities: {drop: [MKNOD]}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: config, persistentVolumeClaim: {claimName: frigate}}
        - {name: shm, emptyDir: {medium: Memory}}
