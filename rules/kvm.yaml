# The KVM hypervisor, for virtual machines and emulators. Pods request hwrules.io/kvm and get /dev/kvm.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: kvm
  annotations:
    podGets: /dev/kvm
spec:
  # A host loads the module by itself if its processor can virtualize.
  when: hasDevice('kvm')
  expose: {device: kvm, shares: 100}
