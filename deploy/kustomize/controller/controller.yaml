# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hwrules-controller
  namespace: "hwrules"
  labels:
    app.kubernetes.io/name: hwrules
    app.kubernetes.io/component: controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hwrules
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hwrules
        app.kubernetes.io/component: controller
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      enableServiceLinks: false
      serviceAccountName: hwrules-controller
      # It stops at once, unless hwrules is being removed and it has nodes to clean.
      terminationGracePeriodSeconds: 180
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        # The controller must outlast the drain of its own node.
        - {key: hwrules.io/draining, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
        # In a new cluster every node may have this one, and only the controller removes it.
        - {key: "hwrules.io/starting", operator: Exists}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: hwrules
                    app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "registry.example.com/hwrules"
          imagePullPolicy: IfNotPresent
          command: [/hwrules-controller]
          args:
            - "--image=registry.example.com/hwrules"
            - "--image-pull-policy=IfNotPresent"
            - "--pod-priority-class=system-node-critical"
            - "--kubelet-dir=/var/lib/kubelet"
            - "--kubelet-root-dir=/var/lib/kubelet"
            - "--startup-taint=hwrules.io/starting"
            - "--reboot-command=systemctl reboot"
            - "--log-level=info"
            - --clean-up
            - --webhook-listen=:9443
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
