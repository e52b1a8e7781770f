# TV tuners. Pods request hwrules.io/tv-tuner and get /dev/dvb/adapterN, which Tvheadend finds by itself.
# Each adapter is one unit, so request 2 for a twin tuner. The host needs the tuner's driver and firmware.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: tv-tuner
  annotations:
    podGets: one adapter's device nodes in /dev/dvb
spec:
  # rtl-sdr.yaml offers the RTL2832U sticks. To watch TV with one, leave that file out and remove except.
  expose: {device: tv-tuner, except: [rtl-sdr], nodes: [dvb]}
