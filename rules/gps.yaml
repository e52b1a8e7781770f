# GPS receivers. Pods request hwrules.io/gps and get /dev/gps/tty.
# Run `gpsd -N -n /dev/gps/tty`. The pod gets no /dev/ppsN, and to set the clock it needs the capability SYS_TIME.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: gps
  annotations:
    podGets: /dev/gps/tty, followed
spec:
  driver:
    modules: [{device: gps}]
  expose: {device: gps, nodes: [tty], path: /dev/gps/tty, follow: true}
