# promtool test rules test/alerts/alerts_test.yaml
rule_files:
  - ../../docker/alerts.yaml
evaluation_interval: 15s
tests:
  - name: health, with some failures and a short outage
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_intake_down{name="dd"}'
        values: 0x8 1x2 0x40
      - series: 'fluentbit_datadog_logs_entries_accepted_total{name="dd"}'
        values: 0+100x8 800x2 900+100x40
      - series: 'fluentbit_datadog_logs_requests_total{name="dd",status="503"}'
        values: 0+5x52
      - series: 'fluentbit_datadog_logs_waiting_bytes{name="dd"}'
        values: 700x52
      - series: 'fluentbit_datadog_logs_spool_limit_bytes{name="dd"}'
        values: 1000x52
      - series: 'fluentbit_datadog_logs_waiting_oldest_age_seconds{name="dd"}'
        values: 600x52
      - series: 'fluentbit_datadog_logs_entries_dropped_total{name="dd",reason="refused"}'
        values: 5x52
      - series: 'fluentbit_datadog_logs_settings_stale{name="dd"}'
        values: 0x52
      - series: 'fluentbit_datadog_logs_orphaned_entries{name="dd"}'
        values: 0x52
      - series: 'fluentbit_input_storage_chunks_down{name="tail"}'
        values: 0x8 3x4 0x38
    promql_expr_test:
      - eval_time: 3m
        expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m15s
        expr: *firing
        exp_samples: []
      - eval_time: 12m
        expr: *firing
        exp_samples: []
  - name: a quiet stream
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_intake_down{name="dd"}'
        values: 0x40
      - series: 'fluentbit_datadog_logs_entries_accepted_total{name="dd"}'
        values: 7x40
      - series: 'fluentbit_datadog_logs_requests_total{name="dd",status="503"}'
        values: 2x40
      - series: 'fluentbit_datadog_logs_waiting_bytes{name="dd"}'
        values: 10x40
      - series: 'fluentbit_datadog_logs_spool_limit_bytes{name="dd"}'
        values: 0x40
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
  - name: an outage or a refused key
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_intake_down{name="dd"}'
        values: 0x3 1x20
    promql_expr_test:
      - eval_time: 1m45s
        expr: *firing
        exp_samples: []
      - eval_time: 2m15s
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsNotDelivered"}', value: 1}
  - name: an intake that refuses everything
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_intake_down{name="dd"}'
        values: 0x24
      - series: 'fluentbit_datadog_logs_entries_accepted_total{name="dd"}'
        values: 0+100x4 400x20
      - series: 'fluentbit_datadog_logs_requests_total{name="dd",status="400"}'
        values: 0x4 2+2x20
    promql_expr_test:
      - eval_time: 1m30s
        expr: *firing
        exp_samples: []
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsNotDelivered"}', value: 1}
  - name: a backlog that ages, and then fills the spool
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_waiting_oldest_age_seconds{name="dd"}'
        values: 0+15x120
      - series: 'fluentbit_datadog_logs_waiting_bytes{name="dd"}'
        values: 0+8x120
      - series: 'fluentbit_datadog_logs_spool_limit_bytes{name="dd"}'
        values: 1000x120
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: []
      - eval_time: 17m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsBacklogAging"}', value: 1}
      - eval_time: 26m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsBacklogAging"}', value: 1}
          - {labels: '{alertname="DatadogLogsSpoolFilling"}', value: 1}
  - name: drops
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_entries_dropped_total{name="dd",reason="refused"}'
        values: 0x3 1x90
      - series: 'fluentbit_output_dropped_records_total{name="dd"}'
        values: 0x7 9x86
    promql_expr_test:
      - eval_time: 1m30s
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsDropped"}', value: 1}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsDropped"}', value: 1}
          - {labels: '{alertname="FluentBitDropsRecords"}', value: 1}
      - eval_time: 20m
        expr: *firing
        exp_samples: []
  - name: a typo at a reload, and chunks that wait
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_settings_stale{name="dd"}'
        values: 1x20
      - series: 'fluentbit_input_storage_chunks_down{name="tail"}'
        values: 40x20
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsSettingsStale"}', value: 1}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsSettingsStale"}', value: 1}
          - {labels: '{alertname="FluentBitChunksWaiting"}', value: 1}
  - name: a paused input
    interval: 15s
    input_series:
      - series: 'fluentbit_input_ingestion_paused{name="tail"}'
        values: 1x20
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FluentBitChunksWaiting"}', value: 1}
  - name: a Fluent Bit that dies, one that never starts, and one in a crash loop
    interval: 15s
    input_series:
      - series: 'up{job="logs",instance="dies"}'
        values: 1x3 0x40
      - series: 'fluentbit_uptime{job="logs",instance="dies",hostname="a"}'
        values: 0+15x3 stale
      - series: 'up{job="fluent-bit",instance="never"}'
        values: 0x44
      - series: 'up{job="fluent-bit",instance="loops"}'
        values: 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0
    promql_expr_test:
      - eval_time: 1m45s
        expr: *firing
        exp_samples: []
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FluentBitDown"}', value: 3}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FluentBitDown"}', value: 3}
  - name: a restart, a slow start, a pod that is deleted, and another program that is down
    interval: 15s
    input_series:
      - series: 'up{job="fluent-bit",instance="restarts"}'
        values: 1x8 0x3 1x30
      - series: 'up{job="fluent-bit",instance="starts"}'
        values: 0x2 1x40
      - series: 'up{job="fluent-bit",instance="deleted"}'
        values: 0x3 stale
      - series: 'up{job="logs",instance="database"}'
        values: 0x44
      - series: 'fluentbit_uptime{job="logs",instance="other",hostname="a"}'
        values: 0+15x44
    promql_expr_test:
      - eval_time: 10m
        expr: max_over_time(ALERTS{alertstate="firing"}[10m])
        exp_samples: []
  - name: logs that no section owns
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_orphaned_entries{name="dd"}'
        values: 12x8 0x8
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsOrphaned"}', value: 1}
      - eval_time: 3m
        expr: *firing
        exp_samples: []
  - name: a broken mask, and an API server that is down
    interval: 15s
    input_series:
      - series: 'fluentbit_datadog_logs_entries_withheld_total{name="dd"}'
        values: 0x4 3x80
      - series: 'fluentbit_datadog_logs_entries_without_metadata_total{name="dd"}'
        values: 0x4 3x80
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DatadogLogsWithheld"}', value: 1}
          - {labels: '{alertname="DatadogLogsWithoutMetadata"}', value: 1}
      - eval_time: 19m
        expr: *firing
        exp_samples: []
  - name: an API server that hangs for 40 s
    interval: 15s
    input_series:
      - series: 'fluentbit_uptime{instance="node"}'
        values: 0+15x8 125 125 165+15x60
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FluentBitStalled"}', value: 1}
      - eval_time: 10m
        expr: *firing
        exp_samples: []
