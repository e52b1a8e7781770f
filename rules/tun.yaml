# The TUN/TAP driver, for VPNs. Pods request hwrules.io/tun and get /dev/net/tun.
# To make an interface with it, a container also needs the capability NET_ADMIN.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: tun
  annotations:
    podGets: /dev/net/tun
spec:
  # This holds once the module is loaded. To load it on every node, write "true" here and uncomment driver.
  when: hasDevice('tun')
  # driver:
  #   modules: [{name: tun}]
  expose: {device: tun, shares: 100}
