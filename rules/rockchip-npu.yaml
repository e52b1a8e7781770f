# The NPU of Rockchip processors. Pods request hwrules.io/rockchip-npu and get /dev/accel/accelN on a
# mainline kernel, or the NPU's nodes in /dev/dri on Rockchip's own.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: rockchip-npu}
spec:
  when: hasDevice('rockchip-npu')
  driver:
    # Whichever of rocket and rknpu the kernel has.
    modules: [{device: rockchip-npu}]
  expose: {device: rockchip-npu, also: [dma-heaps]}
