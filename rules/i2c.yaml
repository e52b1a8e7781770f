# I2C buses for your own circuits. Pods request hwrules.io/i2c and get /dev/i2c-1, as in `i2cdetect -y 1`.
#
# A pod gets any free bus, so give it a nodeSelector. The host must load an adapter's driver.
# A Raspberry Pi needs dtparam=i2c_arm=on, and i2c-dev loaded at boot. For another board's header, write a Device
# named i2c with that bus's dev.path and a nodeName.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: i2c
  annotations:
    podGets: /dev/i2c-1
spec:
  driver:
    modules: [{name: i2c_dev}]
  expose: {device: i2c, nodes: [i2c-dev], path: /dev/i2c-1}
