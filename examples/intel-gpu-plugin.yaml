# Run Intel's own device plugin wherever there is a GPU, once its driver is loaded. It offers
# gpu.intel.com/i915 or gpu.intel.com/xe; see workloads/transcoder.yaml. You supply its image.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: intel-gpu-driver}
spec:
  when: hasDevice('intel-gpu')
  driver:
    modules: [{device: intel-gpu}]
  rollout:
    # Pods that request these are evicted before the driver changes.
    resources: ["gpu.intel.com/*"]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: intel-gpu-plugin}
spec:
  when: hasDevice('intel-gpu')
  requires: [intel-gpu-driver]
  workload:
    spec:
      containers:
        - name: plugin
          image: registry.example.com/intel-gpu-plugin:0.32.0
          args: [-shared-dev-num=3]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: dri, mountPath: /dev/dri, readOnly: true}
            - {name: drm, mountPath: /sys/class/drm, readOnly: true}
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - {name: dri, hostPath: {path: /dev/dri}}
        - {name: drm, hostPath: {path: /sys/class/drm}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
