apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: intel-npu
  annotations:
    description: Intel Core Ultra NPUs
spec:
  match:
    - pci: {vendor: 8086, product: [7d1d, ad1d, 643e, b03e, fd3e, d71d]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: amd-npu
  annotations:
    description: AMD Ryzen AI (XDNA) NPUs
spec:
  match:
    - pci: {vendor: 1022, product: [1502, 17f0-17f3, 1b0a-1b0c]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: hailo
  annotations:
    description: Every Hailo accelerator, whichever driver it needs
spec:
  match:
    - pci: {vendor: 1e60, product: 2864}
      attributes: {model: Hailo-8}
    - pci: {vendor: 1e60, product: 45c4}
      attributes: {model: Hailo-10H}
    - pci: {vendor: 1e60, product: 43a2}
      attributes: {model: Hailo-15L}
    # Hailo's driver knows this chip only by its code name.
    - pci: {vendor: 1e60, product: 26a2}
      attributes: {model: Mars}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: hailo-8
  annotations:
    description: Hailo-8 and 8L, which hailo_pci drives
spec:
  match:
    - pci: {vendor: 1e60, product: 2864}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: hailo-10h
  annotations:
    description: Hailo-10H, 15L and Mars, which hailo1x_pci drives
spec:
  match:
    - pci: {vendor: 1e60, product: [45c4, 43a2, 26a2]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: rebellions-npu
  annotations:
    description: Rebellions ATOM and REBEL NPUs; one split into virtual functions counts as those
spec:
  match:
    # Each pair is a card and its virtual functions.
    - pci: {vendor: 1eff, product: [1020, 1021], activeVFs: false}
      attributes: {product: RBLN-CA02, family: ATOM}
    - pci: {vendor: 1eff, product: [1110, 1111], activeVFs: false}
      attributes: {product: RBLN-CA11, family: ATOM}
    - pci: {vendor: 1eff, product: [1120, 1121], activeVFs: false}
      attributes: {product: RBLN-CA12, family: ATOM}
    - pci: {vendor: 1eff, product: [1150], activeVFs: false}
      attributes: {product: RBLN-CA15, family: ATOM}
    - pci: {vendor: 1eff, product: [1210, 1211], activeVFs: false}
      attributes: {product: RBLN-CA21, family: ATOM}
    - pci: {vendor: 1eff, product: [1220, 1221], activeVFs: false}
      attributes: {product: RBLN-CA22, family: ATOM}
    - pci: {vendor: 1eff, product: [1250, 1251], activeVFs: false}
      attributes: {product: RBLN-CA25, family: ATOM}
    - pci: {vendor: 1eff, product: [2030, 2031], activeVFs: false}
      attributes: {product: RBLN-CR03, family: REBEL}
    - pci: {vendor: 1eff, product: [2130, 2131], activeVFs: false}
      attributes: {product: RBLN-CR13, family: REBEL}
    - pci: {vendor: 1eff, product: [2230, 2231], activeVFs: false}
      attributes: {product: RBLN-CR23, family: REBEL}
    # Later models are counted, without attributes.
    - pci: {vendor: 1eff, activeVFs: false}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: furiosa-npu
  annotations:
    description: FuriosaAI Warboy and RNGD
spec:
  match:
    - pci: {vendor: 1ed2, product: 0000}
      attributes: {product: warboy}
    - pci: {vendor: 1ed2, product: 0001}
      attributes: {product: rngd}
    - pci: {vendor: 1ed2, product: 0002}
      attributes: {product: rngd-plus}
    - pci: {vendor: 1ed2, product: 2222}
      attributes: {product: rngd-s}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: tenstorrent
  annotations:
    description: Tenstorrent Grayskull, Wormhole and Blackhole
spec:
  match:
    - pci: {vendor: 1e52, product: faca}
      attributes: {family: grayskull}
    - pci: {vendor: 1e52, product: 401e}
      attributes: {family: wormhole}
    - pci: {vendor: 1e52, product: b140}
      attributes: {family: blackhole}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: habana
  annotations:
    description: Intel Habana Goya and Gaudi
spec:
  match:
    - pci: {vendor: 1da3, product: [0001, 1000, 1010, 1020, 1060, 1063]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: aws-neuron
  annotations:
    description: AWS Inferentia and Trainium
spec:
  match:
    - pci: {vendor: 1d0f, product: [7064-7067, 7264]}
      attributes: {family: inferentia}
    - pci: {vendor: 1d0f, product: [7164, 7364, 7564, 7565]}
      attributes: {family: trainium}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: qualcomm-aic
  annotations:
    description: Qualcomm Cloud AI 100 and 80
spec:
  match:
    - pci: {vendor: 17cb, product: [a100, a080]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: huawei-ascend
  annotations:
    description: Huawei Ascend 310P and 910
spec:
  match:
    - pci: {vendor: 19e5, product: [d500, d801-d803]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: axelera
  annotations:
    description: Axelera Metis and Europa
spec:
  match:
    - pci: {vendor: 1f9d, product: [1100, 11aa, 0001]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: memryx
  annotations:
    description: MemryX MX3
spec:
  match:
    - pci: {vendor: 1fe9, product: 0100}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: deepx
  annotations:
    description: DEEPX accelerators
spec:
  match:
    - pci: {vendor: 1ff4, product: [0000, 0100-0102, 0110-0112]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: movidius
  annotations:
    description: Intel Movidius Neural Compute Sticks and Myriad X
spec:
  match:
    - usb: {vendor: 03e7, product: [2150, 2485, f63b-f63d]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: rockchip-npu
  annotations:
    description: Rockchip NPUs; the mainline kernel shows one device per core
spec:
  match:
    - platform:
        compatible:
          - rockchip,rk3588-rknn-core
          - rockchip,rknpu
          - rockchip,rk3562-rknpu
          - rockchip,rk3568-rknpu
          - rockchip,rk3576-rknpu
          - rockchip,rk3588-rknpu
          - rockchip,rv1106-rknpu
