# Goes with ../zigbee-on-one-of-two-sticks.yaml. You supply the image and the claim.
apiVersion: apps/v1
kind: Deployment
metadata: {name: zigbee2mqtt}
spec:
  # A second pod could not have the device while the first holds it.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: zigbee2mqtt}
  template:
    metadata:
      labels: {app: zigbee2mqtt}
    spec:
      containers:
        - name: zigbee2mqtt
          image: registry.example.com/zigbee2mqtt:2
          env:
            - {name: ZIGBEE2MQTT_CONFIG_SERIAL_PORT, value: /dev/zigbee}
            - {name: ZIGBEE2MQTT_CONFIG_SERIAL_ADAPTER, value: deconz}
          resources:
            # This also picks the node.
            limits: {example.com/house-zigbee: 1}
          volumeMounts: [{name: data, mountPath: /app/data}]
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: zigbee2mqtt}}
