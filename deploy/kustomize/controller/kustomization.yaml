# The controller alone, for a cluster whose source is nfd-worker's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - priority-quota.yaml
  - controller.yaml
  - webhook.yaml
  - controller-policy.yaml
configurations:
  - image-fields.yaml
# `images` cannot reach into an argument, so --image is passed through an annotation, which it can.
patches:
  - target: {kind: Deployment, name: hwrules-controller}
    patch: |
      - op: add
        path: /spec/template/metadata/annotations/hwrules-image
        value: registry.example.com/hwrules
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: HWRULES_IMAGE
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['hwrules-image']"}}
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --image=$(HWRULES_IMAGE)
