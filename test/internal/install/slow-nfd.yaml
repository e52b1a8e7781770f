# Emulated programs start and answer too slowly for NFD's liveness probes.
nfd:
  worker: &slow
    livenessProbe: {failureThreshold: 30, timeoutSeconds: 10}
  master: *slow
  gc: *slow
