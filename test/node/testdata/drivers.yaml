apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: from-image}
spec:
  nodeSelector: {matchLabels: {lab.test/from-image: "on"}}
  driver:
    # The second asks for firmware when it finds its camera.
    modules: [{name: ifb, parameters: {numifbs: 1}}, {name: isight_firmware}]
    firmwarePath: /firmware
    kernelMappings:
      - {regexp: '^5\.', image: lab.test/another-driver:1}
      - {regexp: '^6\.', image: 'lab.test/driver:$(KERNEL_FULL_VERSION)'}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: unmapped}
spec:
  nodeSelector: {matchLabels: {lab.test/unmapped: "on"}}
  driver:
    # The host has this one, which must not stand in.
    modules: [{name: uinput}]
    kernelMappings: [{literal: 5.10.0-9-amd64, image: lab.test/another-driver:1}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: missing}
spec:
  nodeSelector: {matchLabels: {lab.test/missing: "on"}}
  driver:
    modules: [{name: no_such_module}]
---
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: old-nic}
spec:
  match: [{pci: {vendor: 8086, product: 100e}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: by-device}
spec:
  when: hasDevice('old-nic')
  nodeSelector: {matchLabels: {lab.test/by-device: "on"}}
  driver:
    modules: [{device: old-nic}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: daemon}
spec:
  nodeSelector: {matchLabels: {lab.test/daemon: "on"}}
  driver:
    daemon:
      spec:
        containers:
          - name: main
            image: lab.test/daemon:1
            command: [sh, -c, "trap 'rmmod nlmon; exit' TERM; sleep 86400 & wait"]
            securityContext: {privileged: true}
            readinessProbe:
              exec: {command: [test, -d, /sys/module/nlmon]}
              periodSeconds: 5
              timeoutSeconds: 60
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: replaces-firmware}
spec:
  nodeSelector: {matchLabels: {lab.test/replaces-firmware: "on"}}
  driver:
    modules: [{name: ts_bm}]
    firmwarePath: /firmware
    kernelMappings: [{regexp: ".", image: "lab.test/firmware:1"}]
  rollout: {unload: true}
