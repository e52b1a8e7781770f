# The image, with its tag or digest. It is required, except in a chart from `make release`, which has its own here.
image: ""
imagePullPolicy: IfNotPresent
# Secrets in the release's namespace, as [{name: pull}].
imagePullSecrets: []

# The shipped Rules to turn on, by the names of their files in rules/, as [coral-usb, zigbee].
shippedRules: []

# Files of hwrules documents, by any name: --set-file rules.mine=mine.yaml
# Each is text (`mine: |`), because Helm would read an id such as 0030 as the number 24.
rules: {}

# For the controller and the source.
priorityClassName: ""
# For generated pods that load drivers or serve devices. Empty for none.
podPriorityClassName: system-node-critical
# Requests and limits for hwrules' own containers in generated pods, as a ResourceQuota may demand.
# Empty means requests of 1m and 16Mi, and no limits.
podResources: {}

priorityQuota:
  # A ResourceQuota that limits nothing. Without it GKE refuses pods of the system priority classes.
  enabled: true

admissionPolicy:
  # Keeps kubelets off the controller's labels and annotations, and each nfd-worker to its own node, where the cluster has ValidatingAdmissionPolicy.
  enabled: true

webhook:
  # Refuses a broken rule ConfigMap as it is applied, and drops MKNOD from containers that can get a device of a rule with follow.
  # While the controller cannot be reached, ConfigMaps pass, and such a container must drop MKNOD itself.
  enabled: true

monitoring:
  # A PodMonitor and a PrometheusRule, where the cluster has the Prometheus Operator.
  enabled: true
  # The labels that your Prometheus selects them by, as {release: kube-prometheus-stack}. If empty, Helm asks the cluster.
  labels: {}

# The directory on the nodes that holds device-plugins. It does not follow the kubelet's --root-dir.
kubeletDir: /var/lib/kubelet
# The kubelets' --root-dir, through which rules' pods learn which pod holds a device. Empty means dra.kubeletRootDir.
kubeletRootDir: ""

dra:
  # Allows rules with expose.via: DRA, whose pods then have an API token. It needs Kubernetes 1.34 or later.
  enabled: false
  # Used unless kubeletRootDir is set.
  kubeletRootDir: /var/lib/kubelet

# A node that registers with a taint of this key loses it once its rules are ready. Empty for none.
startupTaint: hwrules.io/starting

reboot:
  # Runs on the host. Words are split on spaces; there is no shell.
  command: systemctl reboot
  # A host file to create instead, such as kured's /var/run/reboot-required.
  sentinel: ""

controller:
  replicas: 1
  logLevel: info
  # No memory limit, since use grows with the cluster.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {}
  # Added to the tolerations of hwrules' own taints and cordon.
  tolerations: []

source:
  # Turn off when the source runs as nfd-worker's sidecar.
  enabled: true
  # The SELinux type that may write to NFD's features.d. Bottlerocket needs super_t.
  seLinuxType: spc_t
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 64Mi}

# Any other value of NFD's own chart can be set here too.
nfd:
  # Installs Node Feature Discovery, in a cluster that has none. It needs a chart from `make chart` or from a release.
  enabled: false
  # The admission policy knows nfd-worker by its account's name.
  fullnameOverride: hwrules-nfd
  # NFD's chart would remove its labels from every node on uninstall, and with them the pods that select on them.
  postDeleteCleanup: false
  worker:
    # It must run wherever the source does.
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: [{operator: Exists}]
  master:
    nodeSelector: {kubernetes.io/os: linux}
    # A drained or new node waits for labels, and may be the only node.
    tolerations: &nfdTolerations
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
      - {key: hwrules.io/draining, operator: Exists, effect: NoSchedule}
      - {key: hwrules.io/starting, operator: Exists}
  gc:
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: *nfdTolerations
