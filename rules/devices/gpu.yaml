apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: intel-gpu
  annotations:
    description: Intel integrated, Arc and Flex GPUs, under i915 or xe; one split into virtual functions counts as those
spec:
  match:
    - pci: {vendor: 8086, class: [0300, 0380], activeVFs: false}
      except:
        # Old chipsets show their one GPU again as function 1.
        - pci:
            product: [2776, 2782, 2792, 27a6, 2973, 2983, 2993, 29a3, 29b3, 29c3, 29d3,
              2a03, 2a13, 2a43, 2e03, 2e13, 2e23, 2e33, 2e43, 2e93, a002, a012]
        # Neither driver takes the PowerVR GPUs of early Atoms, or the chips from before the 830.
        - pci: {product: [080d, 0be0-0bef, 1180-11af, 4100-4108, 8108, 8109]}
        - pci: {product: [1132, 1240, 7121, 7123, 7125, 7800]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: nvidia-gpu
  annotations:
    description: NVIDIA GPUs, without their audio, USB-C and switch functions
spec:
  match:
    - pci: {vendor: 10de, class: [0300, 0302]}
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: amd-gpu
  annotations:
    description: AMD Radeon and Instinct GPUs that amdgpu drives
spec:
  match:
    - pci: {vendor: 1002, class: [0300, 0380, 1200]}
      # Chips from before GCN, such as the ES1000 on server boards.
      except:
        - pci:
            product: [3000-5fff, 6700-677f, 6840-684b, 6850-685f, 6880-68ff,
              7100-72ff, 7800-79ff, 9400-97ff, 9802-980a, 9900-99ff]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata:
  name: jetson
  annotations:
    description: The GPU of an NVIDIA Jetson, or of another Tegra board
spec:
  match:
    - platform: {compatible: "nvidia,gk20a"}
      attributes: {soc: tegra124}
    # NVIDIA's kernels and the mainline one name these two differently.
    - platform: {compatible: ["nvidia,gm20b", "nvidia,tegra210-gm20b"]}
      attributes: {soc: tegra210}
    - platform: {compatible: ["nvidia,gp10b", "nvidia,tegra186-gp10b"]}
      attributes: {soc: tegra186}
    - platform: {compatible: "nvidia,gv11b"}
      attributes: {soc: tegra194}
    - platform: {compatible: "nvidia,ga10b"}
      attributes: {soc: tegra234}
    # Thor's GPU is a PCI function, so nvidia-gpu matches it too.
    - pci: {vendor: 10de, product: 2b00}
      attributes: {soc: tegra264}
