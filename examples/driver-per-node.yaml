# Install one NVIDIA driver by default, and another on the nodes that ask for it:
#   kubectl annotate node NODE example.com/nvidia-driver=https://drivers.example.com/nvidia-535.run
# Changing the annotation is enough: the node is drained and the installer runs again.
# You supply the installer's image. It needs no access to the Kubernetes API.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: nvidia-driver}
spec:
  when: hasDevice('nvidia-gpu')
  vars:
    URL:
      expression: annotation('example.com/nvidia-driver', 'https://drivers.example.com/nvidia-570.run')
      # The file runs as root, so allow your own server alone. Any other value holds the node.
      pattern: 'https://drivers\.example\.com/[A-Za-z0-9._-]+\.run'
  driver:
    # List under `modules` those that your installer provides, and they are verified and kept loaded.
    installer:
      image: registry.example.com/nvidia-installer:1.0
      env:
        - {name: DRIVER_URL, value: $(URL)}
  rollout:
    resources: ["nvidia.com/*"]
    timeout: 20m
