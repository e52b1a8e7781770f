# Appended, because patches written for NFD take the worker to be container 0.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: hwrules-source
    image: registry.example.com/hwrules
    imagePullPolicy: IfNotPresent
    command: [/hwrules-source]
    args:
      - --sysfs=/host-sys
      - --devices=/etc/hwrules/devices
      - --nfd-config=/etc/nfd/nfd-worker.conf
    env:
      - name: NODE_NAME
        valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
    livenessProbe:
      httpGet: {path: /healthz, port: 8089}
      periodSeconds: 20
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: /readyz, port: 8089}
      timeoutSeconds: 5
    resources:
      requests: {cpu: 5m, memory: 16Mi}
      limits: {memory: 64Mi}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      # Root owns features.d on the host.
      runAsNonRoot: false
      runAsUser: 0
      # SELinux keeps its default type for containers from writing there.
      seLinuxOptions: {type: spc_t}
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
      - {name: host-sys, mountPath: /host-sys, readOnly: true}
      - {name: features-d, mountPath: /etc/kubernetes/node-feature-discovery/features.d}
      - {name: hwrules-devices, mountPath: /etc/hwrules/devices, readOnly: true}
      - {name: nfd-worker-conf, mountPath: /etc/nfd, readOnly: true}
      # Any mount at this path keeps nfd-worker's API token out of the container.
      - {name: nfd-worker-conf, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
# The controller writes this in its own namespace, so it is found only if that is also NFD's.
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: hwrules-devices
    configMap: {name: hwrules-devices, optional: true}
