# Load your own module on the workers that you pick:
#   kubectl label node NODE example.com/capture=required
# You supply the images, each with its modules in /opt/lib/modules/<kernel>/.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: capture}
spec:
  # A node needs both labels.
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/worker: worker
      example.com/capture: required
  driver:
    modules:
      - name: capture_card
        parameters: {channels: 5, greeting: hello}
    dirName: /opt
    kernelMappings:
      - {regexp: '^.+$', image: registry.example.com/capture:1.0}
  imagePullPolicy: Always
  imagePullSecrets: [{name: capture-pull}]
---
# A module that is built for one architecture, and waits until the first is loaded.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: capture-codec}
spec:
  when: node.arch == 'amd64' && label('example.com/capture') == 'required'
  requires: [capture]
  driver:
    modules: [{name: capture_codec}]
    kernelMappings:
      - {regexp: '^.+$', image: registry.example.com/capture-codec:1.0}
  imagePullSecrets: [{name: capture-pull}]
