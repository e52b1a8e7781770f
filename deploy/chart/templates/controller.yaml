{{- $webhook := dig "webhook" "enabled" true .Values.AsMap -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hwrules-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hwrules.labels" "controller" | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels:
      {{- include "hwrules.labels" "controller" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hwrules.labels" "controller" | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      {{- include "hwrules.pod" . | nindent 6 }}
      serviceAccountName: hwrules-controller
      # It stops at once, unless hwrules is being removed and it has nodes to clean.
      terminationGracePeriodSeconds: 180
      {{- include "hwrules.controllerPlacement" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "hwrules.labels" "controller" | nindent 20 }}
      containers:
        - name: controller
          image: {{ include "hwrules.image" . | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [/hwrules-controller]
          args:
            - {{ print "--image=" (include "hwrules.image" .) | quote }}
            - "--image-pull-policy={{ .Values.imagePullPolicy }}"
            {{- range .Values.imagePullSecrets }}
            - {{ print "--image-pull-secret=" .name | quote }}
            {{- end }}
            - {{ print "--pod-priority-class=" .Values.podPriorityClassName | quote }}
            {{- with .Values.podResources }}
            - {{ print "--pod-resources=" (toJson .) | quote }}
            {{- end }}
            - {{ print "--kubelet-dir=" .Values.kubeletDir | quote }}
            - {{ print "--kubelet-root-dir=" (.Values.kubeletRootDir | default (dig "dra" "kubeletRootDir" "/var/lib/kubelet" .Values.AsMap)) | quote }}
            {{- if dig "dra" "enabled" false .Values.AsMap }}
            - --dra
            {{- end }}
            - {{ print "--startup-taint=" (include "hwrules.startupTaint" .) | quote }}
            {{- if .Values.reboot.sentinel }}
            - {{ print "--reboot-sentinel=" .Values.reboot.sentinel | quote }}
            {{- else }}
            - {{ print "--reboot-command=" .Values.reboot.command | quote }}
            {{- end }}
            - "--log-level={{ .Values.controller.logLevel }}"
            - --clean-up
            {{- if $webhook }}
            - --webhook-listen=:9443
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $webhook }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.controller.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "hwrules.restricted" . | nindent 10 }}
