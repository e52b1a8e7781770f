# NPU nodes serve containers, except those that you hand to virtual machines:
#   kubectl label node NODE example.com/npu.workload=vm-passthrough
# hwrules drains the node, stops one set of pods, moves the devices and starts the other set.
# Remove the label to go back. An unknown value counts as none. You supply the images.
apiVersion: hwrules.io/v1alpha1
kind: WorkloadMode
metadata: {name: npu}
spec:
  values: [container, vm-passthrough]
  default: container
  label: example.com/npu.workload
  # Exactly "true" takes all of these pods off a node, whatever its mode. Its device labels stay.
  skipLabel: example.com/npu.skip
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: npu-driver}
spec:
  when: hasDevice('rebellions-npu')
  mode: {npu: [container]}
  driver:
    modules: [{name: rebellions}]
    kernelMappings:
      - {regexp: '.', image: 'registry.example.com/npu-driver:2.0-$(KERNEL_FULL_VERSION)'}
  rollout:
    resources: ["example.com/npu"]
    # A node that serves VMs is left without the host's driver.
    unload: true
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: npu-toolkit}
spec:
  when: hasDevice('rebellions-npu')
  mode: {npu: [container]}
  requires: [npu-driver]
  workload:
    spec:
      containers:
        - name: toolkit
          image: registry.example.com/npu-toolkit:2.0
          volumeMounts: [{name: cdi, mountPath: /var/run/cdi}]
      volumes: [{name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: npu-plugin}
spec:
  when: hasDevice('rebellions-npu')
  mode: {npu: [container]}
  requires: [npu-toolkit]
  workload:
    spec:
      # The NPUs are offered only once a self-test passes.
      initContainers:
        - {name: validator, image: registry.example.com/npu-validator:2.0, securityContext: {privileged: true}}
      containers:
        - name: plugin
          image: registry.example.com/npu-plugin:2.0
          volumeMounts: [{name: sockets, mountPath: /var/lib/kubelet/device-plugins}]
      volumes: [{name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: npu-metrics}
spec:
  when: hasDevice('rebellions-npu')
  mode: {npu: [container]}
  requires: [npu-driver]
  workload:
    spec:
      containers:
        - {name: exporter, image: registry.example.com/npu-metrics:2.0}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: npu-vfio}
spec:
  when: hasDevice('rebellions-npu')
  mode: {npu: [vm-passthrough]}
  vfio: {device: rebellions-npu}
  # In KubeVirt, list this under permittedHostDevices with externalResourceProvider: true.
  expose: {device: rebellions-npu, resource: example.com/npu-vfio, nodes: [vfio]}
