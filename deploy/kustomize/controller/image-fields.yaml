images:
  - kind: Deployment
    path: spec/template/metadata/annotations/hwrules-image
