# USB serial adapters. Pods request hwrules.io/serial-adapter and get /dev/serial-adapter/tty.
#
# Nothing tells what is behind an adapter: a meter, a switch's console, or a printer or radio without a name of its own.
# So the first keeps the resource, and any other needs a Rule of its own, which `hwrules adopt` writes.
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata:
  name: serial-adapter
  annotations:
    podGets: /dev/serial-adapter/tty, distinct and followed
spec:
  driver:
    modules: [{device: serial-adapter}]
  expose:
    device: serial-adapter
    # These matter once a Device of yours replaces one of them, and names a bare bridge by its serial.
    except: [zigbee, zwave, ups, gps, 3d-printer]
    nodes: [tty]
    path: /dev/serial-adapter/tty
    follow: true
    distinct: true
