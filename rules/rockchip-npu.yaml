# The NPU of Rockchip processors. Pods request hwrules.io/rockchip-npu and get /dev/accel/accelN on a
# mainline kernel, or the NPU's nodes in /dev/dri on Rockchip's own.
#
# Frigate needs Rockchip's kernel, and its container must still be privileged. It and Rockchip's toolkit read
# /proc/device-tree/compatible, which leads into /sys/firmware. The runtime masks that, above any mount.
# Privilege also gives Frigate /dev/rga and /dev/mpp_service, with which it decodes video.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: rockchip-npu
  annotations:
    podGets: the NPU's device nodes, and those in /dev/dma_heap
spec:
  when: hasDevice('rockchip-npu')
  driver:
    # Whichever of rocket and rknpu the kernel has.
    modules: [{device: rockchip-npu}]
  expose: {device: rockchip-npu, also: [dma-heaps]}
