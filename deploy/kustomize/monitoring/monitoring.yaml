# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hwrules-controller-metrics
  namespace: "hwrules"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: hwrules
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hwrules
      app.kubernetes.io/component: controller
  podMetricsEndpoints:
    - port: http
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hwrules-controller-alerts
  namespace: "hwrules"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: hwrules
spec:
  # Copied from deploy/alerts.yaml by `go test ./test/deploy -run ChartsAlerts -update`. Do not edit.
  groups:
    - name: hwrules
      rules:
        - alert: HwrulesNoLeader
          # A controller that is gone looks like one that is not scraped. So this needs a sign that it was scraped, and then keeps itself firing.
          # kube-state-metrics, where there is one, tells the two apart.
          expr: |
            absent(hwrules_leader == 1)
            and on () (
              present_over_time(hwrules_leader[1h])
              or present_over_time(ALERTS{alertname="HwrulesNoLeader", alertstate="firing"}[1h])
              or kube_deployment_status_replicas_available{deployment="hwrules-controller"} == 0
            )
            unless on () (absent(hwrules_leader) and on () kube_deployment_status_replicas_available{deployment="hwrules-controller"} > 0)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No hwrules controller is leading
            description: Loaded drivers stay, but new devices, nodes and edits are not acted on.
        - alert: HwrulesNotScraped
          expr: absent(hwrules_leader) unless on () ALERTS{alertname="HwrulesNoLeader"}
          for: 1h
          labels: {severity: info}
          annotations:
            summary: Prometheus has no metrics of hwrules, so its other alerts cannot fire
            description: Check that the controller runs, and that Prometheus selects its PodMonitor or annotations, may list its pods and can reach port 8080.
        - alert: HwrulesNodesFailed
          expr: max by (rule) (hwrules_nodes{state="Failed"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Rule {{ $labels.rule }} has failed on {{ $value }} nodes
            description: Run hwrules status for the cause. Fix or revert the rule, or change the node's hwrules.io/retry annotation.
        - alert: HwrulesNodesHeld
          expr: max by (rule) (hwrules_nodes{state="Held"}) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Rule {{ $labels.rule }} is held on {{ $value }} nodes
            description: These nodes keep what they have and follow no edits. Run hwrules status for the cause.
        - alert: HwrulesDeviceLost
          expr: max by (rule) (hwrules_lost_devices) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Pods hold {{ $value }} devices of rule {{ $labels.rule }} that are gone
            description: Run hwrules devices to see which. Plug them back in, or delete those pods.
        - alert: HwrulesDeviceFaulty
          expr: max by (device) (hwrules_faulty_devices) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ $value }} devices of Device {{ $labels.device }} are Faulty, and are not offered'
            description: Run hwrules devices to see which, and how to reset them.
        - alert: HwrulesRolloutStalled
          # Nothing is expected to happen in a pool whose window is closed, or whose jobs may still finish. A lost device has its own alert.
          expr: |
            sum by (rule) (
              hwrules_unready_nodes{state=~"Starting|Waiting|Leaving", reason!="DeviceLost"}
              unless on (pool) (hwrules_pool_window_open == 0 or hwrules_unready_nodes{reason="PodsFinishing"})
            ) > 0
            unless on (rule) changes(hwrules_nodes{state="Ready"}[1h]) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Rule {{ $labels.rule }} has made no progress for an hour
            description: Run hwrules status to see what each node waits for.
        - alert: HwrulesEditNotPromoted
          # A soak may last for days, and an earlier pool may be waiting for its window or its own soak.
          expr: |
            max by (pool) (hwrules_pool_waiting_edits{reason=~"EarlierPool|CanaryNotScanned"}) > 0
            unless on () (hwrules_unready_nodes{reason=~"WindowClosed|PodsFinishing"} or hwrules_pool_soak_end_timestamp_seconds)
          for: 6h
          labels: {severity: info}
          annotations:
            summary: Pool {{ $labels.pool }} has waited six hours for an edit to be ready in the pools before it
            description: Run hwrules status to see what holds the edit back.
        - alert: HwrulesEditHasNoCanary
          expr: max by (pool) (hwrules_pool_waiting_edits{reason="NoCanary"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: An edit would change nodes of pool {{ $labels.pool }}, and too few canaries can try it
            description: Run hwrules status to see which edition it is. Add a canary, or list it under the Pool's promote.
        - alert: HwrulesPoolFull
          # A paused pool has no slots, and is not full.
          expr: max by (pool) (hwrules_pool_slots_used) >= max by (pool) (hwrules_pool_slots > 0)
          for: 6h
          labels: {severity: info}
          annotations:
            summary: Pool {{ or $labels.pool "(default)" }} has had no free slot for six hours
            description: A long rollout is under way, or failed nodes are keeping their slots.
        - alert: HwrulesDocumentErrors
          expr: max(hwrules_document_errors) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Some hwrules documents have errors
            description: Their last good versions stay in force. Run hwrules validate on them.
        - alert: HwrulesReconcileErrors
          expr: sum(rate(hwrules_reconcile_errors_total[10m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The hwrules controller keeps meeting errors
            description: Its log names the API calls that fail.
        - alert: HwrulesReconcileSlow
          expr: histogram_quantile(0.9, sum by (le) (rate(hwrules_reconcile_duration_seconds_bucket[15m]))) > 5
          for: 30m
          labels: {severity: info}
          annotations:
            summary: One in ten hwrules reconciles takes over 5 seconds
            description: Check the controller's CPU and the API server's latency.
