# Alerts for hbase-sink. Add this file to `rule_files`, and name the scrape job hbase-sink.
# The Debian package has the runbook below /usr/share/doc/hbase-sink.
groups:
  - name: hbase-sink
    rules:
      - alert: HbaseSinkDown
        expr: up{job="hbase-sink"} == 0 or absent(up{job="hbase-sink"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: hbase-sink {{ $labels.instance }} cannot be scraped
          runbook: docs/runbook.md#down

      - alert: HbaseSinkHalted
        expr: hbase_sink_partitions{state="halted"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Topic {{ $labels.topic }} has {{ $value }} partition(s) halted at a record
          runbook: docs/runbook.md#halted

      - alert: HbaseSinkHeld
        expr: hbase_sink_partitions{state="held"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Topic {{ $labels.topic }} has {{ $value }} partition(s) that wait for an operator
          runbook: docs/runbook.md#held

      - alert: HbaseSinkRetrying
        expr: hbase_sink_partitions{state="retrying"} > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Topic {{ $labels.topic }} has been retrying for 10 minutes
          runbook: docs/runbook.md#retrying

      # What no partition shows, such as a missing topic or an absent Kafka.
      - alert: HbaseSinkNotReady
        expr: |
          hbase_sink_ready == 0
          unless on (job, instance) hbase_sink_partitions{state!="running"} > 0
          unless on (job, instance) hbase_sink_window_state{state!="running"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: hbase-sink {{ $labels.instance }} does not read all of its topics
          runbook: docs/runbook.md#not-ready

      - alert: HbaseSinkLag
        expr: max without (partition) (hbase_sink_lag_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Topic {{ $labels.topic }} is {{ $value | humanizeDuration }} behind
          runbook: docs/runbook.md#lag

      # increase() misses what was counted before the first scrape.
      - alert: HbaseSinkDeadLetters
        expr: |
          increase(hbase_sink_records_total{outcome="dead_lettered"}[10m]) > 0
          or (hbase_sink_records_total{outcome="dead_lettered"} > 0
            unless last_over_time(hbase_sink_records_total{outcome="dead_lettered"}[1h] offset 10m))
        labels: { severity: warning }
        annotations:
          summary: Topic {{ $labels.topic }} has new dead letters
          runbook: docs/runbook.md#dead-letters

      - alert: HbaseSinkClockAhead
        expr: hbase_sink_clock_ahead_seconds > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Topic {{ $labels.topic }} is stamped {{ $value | humanizeDuration }} ahead of the clock
          runbook: docs/runbook.md#clock-ahead

      - alert: HbaseSinkMappingChanged
        expr: hbase_sink_mapping_changed == 1
        labels: { severity: info }
        annotations:
          summary: Topic {{ $labels.topic }} has older rows from another mapping
          runbook: docs/runbook.md#mapping-changed

      - alert: HbaseSinkConfigOutdated
        expr: hbase_sink_config_outdated == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: hbase-sink {{ $labels.instance }} does not run the configuration on its disk
          runbook: docs/runbook.md#configuration-outdated

      # A small or quiet table is lopsided without harm.
      - alert: HbaseSinkHotRegion
        expr: |
          hbase_sink_hottest_region_share > 0.8 and hbase_sink_regions >= 4
          and on (job, instance, table) sum without (topic) (rate(hbase_sink_rows_written_total[5m])) > 100
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: One region of {{ $labels.table }} takes {{ $value | humanizePercentage }} of its rows
          runbook: docs/runbook.md#hot-region

      - alert: HbaseSinkBufferFull
        expr: hbase_sink_buffer_bytes / hbase_sink_buffer_limit_bytes > 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The buffer of hbase-sink {{ $labels.instance }} is {{ $value | humanizePercentage }} full
          runbook: docs/runbook.md#buffer-full

      - alert: HbaseSinkLookupBreakerOpen
        expr: hbase_sink_lookup_breaker_state > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Reads of the lookup table {{ $labels.table }} keep failing
          runbook: docs/runbook.md#lookup-breaker-open

      - alert: HbaseSinkWindowStopped
        expr: hbase_sink_window_state{state!="running"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The windows of topic {{ $labels.topic }} for {{ $labels.table }} are {{ $labels.state }}
          runbook: docs/runbook.md#window-stopped

      # The watermark of a quiet topic may rest.
      - alert: HbaseSinkWatermarkStalled
        expr: |
          changes(hbase_sink_watermark_seconds[10m]) == 0
          and on (job, instance, topic) (hbase_sink_window_lag_records > 0
            or rate(hbase_sink_records_total[5m]) > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Topic {{ $labels.topic }} has new records, but the watermark for {{ $labels.table }} stands still
          runbook: docs/runbook.md#watermark-stalled

      - alert: HbaseSinkLateRecords
        expr: |
          increase(hbase_sink_late_records_total[10m]) > 0
          or (hbase_sink_late_records_total > 0
            unless last_over_time(hbase_sink_late_records_total[1h] offset 10m))
        labels: { severity: warning }
        annotations:
          summary: Topic {{ $labels.topic }} has records that came after their window had closed
          runbook: docs/runbook.md#late-records
