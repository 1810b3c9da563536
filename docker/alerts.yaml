# Prometheus rules. docs/operations.md explains them, and docs/deployment.md gives them to the Helm chart.
groups:
  - name: datadog_logs
    rules:
      - alert: DatadogLogsNotDelivered
        # An intake that refuses every request is not down.
        expr: |
          fluentbit_datadog_logs_intake_down == 1
          or (sum without (status) (increase(fluentbit_datadog_logs_requests_total{status!~"2.."}[1m])) > 3
              and increase(fluentbit_datadog_logs_entries_accepted_total[1m]) == 0)
        for: 1m
        labels:
          severity: page
        annotations:
          summary: Datadog takes no logs from {{ $labels.name }}. They wait in the spool, and Fluent Bit's log names the cause.
          runbook: docs/runbook.md#datadoglogsnotdelivered
      - alert: DatadogLogsBacklogAging
        expr: fluentbit_datadog_logs_waiting_oldest_age_seconds > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Logs of {{ $labels.name }} have waited for more than 15 minutes.
          runbook: docs/runbook.md#datadoglogsbacklogaging
      - alert: DatadogLogsSpoolFilling
        expr: fluentbit_datadog_logs_waiting_bytes > 0.75 * (fluentbit_datadog_logs_spool_limit_bytes > 0)
        for: 1m
        labels:
          severity: page
        annotations:
          summary: The spool of {{ $labels.name }} is three quarters full. Once it is full, logs are dropped or other outputs are held up.
          runbook: docs/runbook.md#datadoglogsspoolfilling
      - alert: DatadogLogsOrphaned
        expr: fluentbit_datadog_logs_orphaned_entries > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Logs wait in a spool that no section owns. Fluent Bit's log names the folder, and docs/spool.md says how to send them.
          runbook: docs/runbook.md#datadoglogsorphaned
      - alert: DatadogLogsDropped
        expr: increase(fluentbit_datadog_logs_entries_dropped_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.name }} has dropped logs, for the reason {{ $labels.reason }}.'
          runbook: docs/runbook.md#datadoglogsdropped
      - alert: DatadogLogsWithheld
        expr: increase(fluentbit_datadog_logs_entries_withheld_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.name }} sends a notice in place of some messages, as a mask cannot be applied. Fluent Bit''s log names the pod.'
          runbook: docs/runbook.md#datadoglogswithheld
      - alert: DatadogLogsWithoutMetadata
        expr: increase(fluentbit_datadog_logs_entries_without_metadata_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.name }} gets container logs with no Kubernetes metadata. A new pod''s masks and tags are not known.'
          runbook: docs/runbook.md#datadoglogswithoutmetadata
      - alert: DatadogLogsSettingsStale
        expr: fluentbit_datadog_logs_settings_stale == 1
        labels:
          severity: warning
        annotations:
          summary: The configuration of {{ $labels.name }} has errors. It keeps its last good settings, and a restart would fail.
          runbook: docs/runbook.md#datadoglogssettingsstale
      - alert: FluentBitDown
        # The average catches a crash loop. A target is a Fluent Bit by its job's name, or by what it has served.
        expr: |
          avg_over_time(up[2m]) <= 0.5
          and (up{job=~".*fluent-?bit.*"} or (up and on (job, instance) last_over_time(fluentbit_uptime[1d])))
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Fluent Bit at {{ $labels.instance }} is down or keeps crashing, and no other alert can fire for it.
          runbook: docs/runbook.md#fluentbitdown
      - alert: FluentBitStalled
        # Fluent Bit still serves its last metrics while its engine waits, as for an API server that hangs.
        expr: max_over_time((changes(fluentbit_uptime[35s]) == bool 0 and count_over_time(fluentbit_uptime[35s]) > 1)[5m:5s]) == 1
        labels:
          severity: warning
        annotations:
          summary: Fluent Bit at {{ $labels.instance }} has stood still for 15 seconds or more, and read no logs meanwhile.
          runbook: docs/runbook.md#fluentbitstalled
      - alert: FluentBitDropsRecords
        expr: increase(fluentbit_output_dropped_records_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Fluent Bit has dropped records on their way to {{ $labels.name }}.
          runbook: docs/runbook.md#fluentbitdropsrecords
      - alert: FluentBitChunksWaiting
        # The first needs storage.metrics On.
        expr: fluentbit_input_storage_chunks_down > 0 or fluentbit_input_ingestion_paused == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Fluent Bit leaves logs of {{ $labels.name }} waiting. Unless a spool is full, raise storage.max_chunks_up or Mem_Buf_Limit.
          runbook: docs/runbook.md#fluentbitchunkswaiting
