# A vendor's stack: a driver container, a toolkit that edits the container runtime, a device plugin and an exporter.
# They start in that order, and stop in reverse. An edit of VERSION drains each node's GPU users, and replaces the driver.
# The images are placeholders. No real card has run this: it is tested with stand-ins whose daemon loads a small module.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-driver}
spec:
  when: hasDevice('nvidia-gpu')
  vars:
    VERSION: {value: "580.65.06"}
  driver:
    remove: [nouveau]
    # The host has no such module, so hwrules leaves loading it to the daemon, and verifies it.
    modules: [{name: nvidia}]
    daemon:
      spec:
        hostPID: true
        containers:
          - name: driver
            image: registry.example.com/gpu/driver:$(VERSION)-$(KERNEL_FULL_VERSION)
            securityContext: {privileged: true}
            readinessProbe: {exec: {command: [nvidia-smi]}, periodSeconds: 10, timeoutSeconds: 60}
            volumeMounts: [{name: run, mountPath: /run/nvidia, mountPropagation: Bidirectional}]
        volumes: [{name: run, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}]
  rollout:
    resources: ["nvidia.com/*"]
    timeout: 30m
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-toolkit}
spec:
  when: hasDevice('nvidia-gpu')
  requires: gpu-driver
  driver:
    # Starting and stopping it changes the host, so it is a daemon too. Its dependents then wait for its probe, even after a reboot.
    daemon:
      spec:
        hostPID: true
        containers:
          - name: toolkit
            image: registry.example.com/gpu/toolkit:1.19
            securityContext: {privileged: true}
            readinessProbe: {exec: {command: [test, -e, /run/nvidia/toolkit/toolkit.pid]}, timeoutSeconds: 60}
            volumeMounts:
              - {name: run, mountPath: /run/nvidia, mountPropagation: HostToContainer}
              - {name: containerd, mountPath: /etc/containerd}
        volumes:
          - {name: run, hostPath: {path: /run/nvidia}}
          - {name: containerd, hostPath: {path: /etc/containerd}}
  rollout:
    resources: ["nvidia.com/*"]
    timeout: 30m
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-plugin}
spec:
  when: hasDevice('nvidia-gpu')
  requires: gpu-toolkit
  workload:
    spec:
      containers:
        - name: plugin
          image: registry.example.com/gpu/device-plugin:0.19
          securityContext: {privileged: true}
          volumeMounts:
            - {name: run, mountPath: /run/nvidia, mountPropagation: HostToContainer}
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
      volumes:
        - {name: run, hostPath: {path: /run/nvidia}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: gpu-exporter}
spec:
  when: hasDevice('nvidia-gpu')
  requires: gpu-toolkit
  workload:
    spec:
      containers:
        - name: exporter
          image: registry.example.com/gpu/exporter:4.5
          ports: [{name: metrics, containerPort: 9400}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: run, mountPath: /run/nvidia, mountPropagation: HostToContainer}
            - {name: pods, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
      volumes:
        - {name: run, hostPath: {path: /run/nvidia}}
        - {name: pods, hostPath: {path: /var/lib/kubelet/pod-resources}}
