apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [system:apiserver, lab:system]
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
