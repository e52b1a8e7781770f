# By id and not by class: NPUs use five classes, and share each with other things.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: npu
  annotations:
    description: Any neural accelerator in this catalog, Corals included
spec:
  match:
    - usb: {vendor: 1a6e, product: 089a}
      attributes: {vendor: google}
    - usb: {vendor: 18d1, product: 9302}
      attributes: {vendor: google}
    - pci: {vendor: 1ac1, product: 089a}
      attributes: {vendor: google}
    - pci: {vendor: 8086, product: [7d1d, ad1d, 643e, b03e, fd3e, d71d]}
      attributes: {vendor: intel}
    - pci: {vendor: 1022, product: [1502, 17f0-17f3, 1b0a-1b0c]}
      attributes: {vendor: amd}
    - pci: {vendor: 1e60, product: [2864, 45c4, 43a2, 26a2]}
      attributes: {vendor: hailo}
    - pci: {vendor: 1eff, activeVFs: false}
      attributes: {vendor: rebellions}
    - pci: {vendor: 1ed2, product: [0000, 0001, 0002, 2222]}
      attributes: {vendor: furiosa}
    - pci: {vendor: 1e52, product: [faca, 401e, b140]}
      attributes: {vendor: tenstorrent}
    - pci: {vendor: 1da3, product: [0001, 1000, 1010, 1020, 1060, 1063]}
      attributes: {vendor: habana}
    - pci: {vendor: 1d0f, product: [7064-7067, 7164, 7264, 7364, 7564, 7565]}
      attributes: {vendor: aws}
    - pci: {vendor: 17cb, product: [a100, a080]}
      attributes: {vendor: qualcomm}
    - pci: {vendor: 19e5, product: [d500, d801-d803]}
      attributes: {vendor: huawei}
    - pci: {vendor: 1f9d, product: [1100, 11aa, 0001]}
      attributes: {vendor: axelera}
    - pci: {vendor: 1fe9, product: 0100}
      attributes: {vendor: memryx}
    - pci: {vendor: 1ff4, product: [0000, 0100-0102, 0110-0112]}
      attributes: {vendor: deepx}
    - usb: {vendor: 03e7, product: [2150, 2485, f63b-f63d]}
      attributes: {vendor: movidius}
    - platform:
        compatible:
          - rockchip,rk3588-rknn-core
          - rockchip,rknpu
          - rockchip,rk3562-rknpu
          - rockchip,rk3568-rknpu
          - rockchip,rk3576-rknpu
          - rockchip,rk3588-rknpu
          - rockchip,rv1106-rknpu
      attributes: {vendor: rockchip}
