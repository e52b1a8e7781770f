# File systems in user space. Pods request hwrules.io/fuse and get /dev/fuse.
# To mount with it, a container also needs the capability SYS_ADMIN, or a user namespace. The runtime's default
# AppArmor profile forbids every mount, so on Debian or Ubuntu it needs appArmorProfile: {type: Unconfined} too.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: fuse
  annotations:
    podGets: /dev/fuse
spec:
  # This holds once the module is loaded. To load it on every node, write "true" here and uncomment driver.
  when: hasDevice('fuse')
  # driver:
  #   modules: [{name: fuse}]
  expose: {device: fuse, shares: 100}
