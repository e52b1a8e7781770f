# USB cameras. Pods request hwrules.io/webcam and get /dev/video0.
#
# A pod gets any free camera. To choose one, use `hwrules adopt`.
# It does not get the camera's microphone, unless you add sound to nodes.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: webcam
  annotations:
    podGets: /dev/video0, and the camera's other video and media nodes
spec:
  driver:
    modules: [{name: uvcvideo}]
  expose: {device: webcam, nodes: [video4linux, media], path: /dev/video0}
