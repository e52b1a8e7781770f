apiVersion: v1
kind: ServiceAccount
metadata:
  name: hwrules-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hwrules-controller
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # To drain a node, and to replace the pods that have lost their device or that a reboot has left dead.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To see which pods use a device through DRA.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list]
  # To read a node's report, and to see whether a pod's volumes let it follow its device to another node.
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  # To find an earlier install in another namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hwrules-controller]
    verbs: [list]
  # Events about nodes land in the namespace "default".
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To clean up once these roles are deleted, the controller hands some of its rights to an account that no manifest lists.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [hwrules-cleanup]
    verbs: [create, patch, delete]
  # To tell a removal from a restart. kustomize would not carry a name here over to another namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hwrules-controller
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hwrules-controller
subjects:
  - kind: ServiceAccount
    name: hwrules-controller
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hwrules-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  # RBAC cannot limit create to a name. patch annotates the rule ConfigMaps with whether they are in force.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hwrules-devices, hwrules-last-good]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hwrules-controller]
    verbs: [get, update, delete]
  # The rest is for cleaning up.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hwrules-devices, hwrules-last-good, hwrules-withdraw]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [hwrules-controller]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts, serviceaccounts/token]
    resourceNames: [hwrules-cleanup]
    verbs: [create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [hwrules-cleanup]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hwrules-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hwrules-controller
subjects:
  - kind: ServiceAccount
    name: hwrules-controller
    namespace: {{ .Release.Namespace | quote }}
