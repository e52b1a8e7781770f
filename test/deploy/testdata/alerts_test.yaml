# For promtool test rules. Each case lasts a day.
rule_files: [../../../deploy/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a closed window is quiet
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x288}
      - {series: 'hwrules_pool_window_open{pool="production"}', values: 0x288}
      - {series: 'hwrules_pool_slots{pool="production"}', values: 9x288}
      - {series: 'hwrules_pool_slots_used{pool="production"}', values: 0x288}
      - {series: 'hwrules_nodes{rule="npu",state="Ready"}', values: 4x288}
      - {series: 'hwrules_nodes{rule="npu",state="Waiting"}', values: 96x288}
      - {series: 'hwrules_unready_nodes{rule="npu",pool="production",state="Waiting",reason="WindowClosed"}', values: 96x288}
      - {series: 'hwrules_unready_nodes{rule="plugin",pool="production",state="Waiting",reason="Dependency"}', values: 96x288}
      - {series: 'hwrules_pool_waiting_edits{pool="last",reason="EarlierPool"}', values: 1x288}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 23h, exp_samples: []}

  - name: so is a wait for jobs
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x288}
      - {series: 'hwrules_pool_window_open{pool="production"}', values: 1x288}
      - {series: 'hwrules_unready_nodes{rule="npu",pool="production",state="Waiting",reason="PodsFinishing"}', values: 9x288}
      - {series: 'hwrules_unready_nodes{rule="npu",pool="production",state="Waiting",reason="NoSlot"}', values: 87x288}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 23h, exp_samples: []}

  - name: in an open window the same wait is a stall
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x288}
      - {series: 'hwrules_pool_window_open{pool="production"}', values: 1x288}
      - {series: 'hwrules_nodes{rule="npu",state="Ready"}', values: 4x288}
      - {series: 'hwrules_unready_nodes{rule="npu",pool="production",state="Waiting",reason="NoSlot"}', values: 96x288}
      - {series: 'hwrules_pool_waiting_edits{pool="last",reason="EarlierPool"}', values: 1x288}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples:
          - {labels: '{alertname="HwrulesRolloutStalled"}', value: 1}
          - {labels: '{alertname="HwrulesEditNotPromoted"}', value: 1}

  - name: only an edit that would change a node needs a canary
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x288}
      - {series: 'hwrules_pool_waiting_edits{pool="production",reason="NoCanary"}', values: 1x288}
      - {series: 'hwrules_pool_waiting_edits{pool="spare",reason="Idle"}', values: 1x288}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples:
          - {labels: '{alertname="HwrulesEditHasNoCanary",pool="production"}', value: 1}

  - name: a lost device is no stall
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x288}
      - {series: 'hwrules_pool_window_open{pool="production"}', values: 1x288}
      - {series: 'hwrules_lost_devices{rule="npu"}', values: 96x288}
      - {series: 'hwrules_lost_devices{rule="ups"}', values: 0x288}
      - {series: 'hwrules_unready_nodes{rule="npu",pool="production",state="Waiting",reason="DeviceLost"}', values: 96x288}
    promql_expr_test:
      - expr: count by (alertname, rule) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples:
          - {labels: '{alertname="HwrulesDeviceLost",rule="npu"}', value: 1}

  - name: a controller that was never scraped is not taken for gone
    interval: 5m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples: &notScraped [{labels: '{alertname="HwrulesNotScraped"}', value: 1}]

  - name: one that has gone is still missed a day later
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x6}
    promql_expr_test:
      - expr: *firing
        eval_time: 23h
        exp_samples: &noLeader [{labels: '{alertname="HwrulesNoLeader"}', value: 1}]

  - name: unless kube-state-metrics says that it runs
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 1x6}
      - {series: 'kube_deployment_status_replicas_available{deployment="hwrules-controller"}', values: 1x288}
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: *notScraped}

  - name: which also knows of one that has never started
    interval: 5m
    input_series:
      - {series: 'kube_deployment_status_replicas_available{deployment="hwrules-controller"}', values: 0x288}
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: *noLeader}

  - name: replicas that run are not enough
    interval: 5m
    input_series:
      - {series: 'hwrules_leader', values: 0x288}
      - {series: 'kube_deployment_status_replicas_available{deployment="hwrules-controller"}', values: 1x288}
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: *noLeader}
