# Each node with a card compiles its driver, and does so again after a kernel upgrade. The nodes need their kernel's headers.
# The card and the driver are made up. Replace their ids and names, the image, the URLs and the checksums. See docs/build.md.
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: my-card}
spec:
  match:
    - pci: {vendor: "1234", product: "5678"}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: my-card}
spec:
  when: hasDevice('my-card')
  driver:
    modules: [{name: my_card}]
    build:
      image: registry.example.com/debian:13
      setup: apt-get update && apt-get install -y build-essential ca-certificates dkms libelf1
      source:
        url: https://example.com/my-card-1.0.tar.gz
        sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      directory: src
      # If the firmware is published apart from the source:
      firmwareDownloads:
        - name: my-card/firmware.bin
          url: https://example.com/my-card-firmware-1.0.bin
          sha256: fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210
      # For Secure Boot:
      # sign: {secret: module-signing-key}
