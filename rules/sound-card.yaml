# Sound cards. Pods request hwrules.io/sound-card and get one card's nodes in /dev/snd, its inputs included.
#
# ALSA_CARD names the card, so aplay and other ALSA programs need no settings. A sound server on the host, such as
# PipeWire, can keep the card busy. A pod gets any free card. To choose one, or a microphone, use `hwrules adopt`.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: sound-card
  annotations:
    podGets: one card's device nodes in /dev/snd, as ALSA's default card
spec:
  # A camera with a loudspeaker is left to webcam.yaml.
  expose: {device: sound-card, except: [webcam], nodes: [sound]}
