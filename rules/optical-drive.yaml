# Optical drives. Pods request hwrules.io/optical-drive and get /dev/srN, and its /dev/sgN, which MakeMKV needs.
#
# Reading and burning need no capability. A vendor's own SCSI commands need SYS_RAWIO, and mounting a disc SYS_ADMIN.
# A virtual drive may hold the node's cloud-init secrets, so those behind the Device virtual-media are not offered.
# That Device does not know every hypervisor: check with `hwrules devices`. Pass a real drive to a VM through USB.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: optical-drive
  annotations:
    podGets: /dev/srN and its /dev/sgN
spec:
  driver:
    modules: [{name: sg}]
  expose: {device: optical-drive, except: [virtual-media], nodes: [block, scsi_generic]}
