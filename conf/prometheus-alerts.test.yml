# For `promtool test rules`. Each check lists all that fires at its time, so it also catches an alert too many.
rule_files: [prometheus-alerts.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays away is down, and a restart is not
    interval: 1m
    input_series:
      - { series: 'up{job="hbase-sink", instance="a"}', values: 1 0 1 0x10 }
    promql_expr_test:
      - expr: &firing count by (alertname, topic, table) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="HbaseSinkDown"}', value: 1 }

  - name: a job without targets is down
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="HbaseSinkDown"}', value: 1 }

  - name: a halt alerts at once, a hold soon, and retries only when they last
    interval: 1m
    input_series:
      - &up { series: 'up{job="hbase-sink"}', values: 1x60 }
      - { series: 'hbase_sink_ready', values: 0x20 }
      - { series: 'hbase_sink_partitions{state="halted"}', values: 1x20 }
      - { series: 'hbase_sink_partitions{state="held"}', values: 1x20 }
      - { series: 'hbase_sink_partitions{state="retrying"}', values: 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="HbaseSinkHalted"}', value: 1 }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="HbaseSinkHalted"}', value: 1 }
          - { labels: '{alertname="HbaseSinkHeld"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="HbaseSinkHalted"}', value: 1 }
          - { labels: '{alertname="HbaseSinkHeld"}', value: 1 }
          - { labels: '{alertname="HbaseSinkRetrying"}', value: 1 }

  - name: a daemon is not ready although its partitions run
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_ready', values: 0x20 }
      - { series: 'hbase_sink_partitions{state="running"}', values: 3x20 }
      - { series: 'hbase_sink_partitions{state="halted"}', values: 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="HbaseSinkNotReady"}', value: 1 }

  - name: lag alerts once for a topic
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_lag_seconds{topic="slow", partition="0"}', values: 400x20 }
      - { series: 'hbase_sink_lag_seconds{topic="slow", partition="1"}', values: 900x20 }
      - { series: 'hbase_sink_lag_seconds{topic="quick", partition="0"}', values: 200x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="HbaseSinkLag", topic="slow"}', value: 1 }
    alert_rule_test:
      - alertname: HbaseSinkLag
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, topic: slow }
            exp_annotations: { summary: Topic slow is 15m 0s behind, runbook: "docs/runbook.md#lag" }

  - name: dead letters and late records alert while they are new
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_records_total{outcome="dead_lettered"}', values: 0x14 1x20 }
      - { series: 'hbase_sink_records_total{outcome="upserted"}', values: 0+9x35 }
      - { series: 'hbase_sink_late_records_total', values: 0x14 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="HbaseSinkDeadLetters"}', value: 1 }
          - { labels: '{alertname="HbaseSinkLateRecords"}', value: 1 }
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: so do those from before the first scrape
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_records_total{outcome="dead_lettered"}', values: 1x20 }
      - { series: 'hbase_sink_late_records_total', values: 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="HbaseSinkDeadLetters"}', value: 1 }
          - { labels: '{alertname="HbaseSinkLateRecords"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: the clock, the mapping and the configuration
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_clock_ahead_seconds', values: 0x9 60x10 }
      - { series: 'hbase_sink_mapping_changed', values: 0x9 1x10 }
      - { series: 'hbase_sink_config_outdated', values: 0x9 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="HbaseSinkMappingChanged"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="HbaseSinkClockAhead"}', value: 1 }
          - { labels: '{alertname="HbaseSinkConfigOutdated"}', value: 1 }
          - { labels: '{alertname="HbaseSinkMappingChanged"}', value: 1 }

  - name: a region is hot only in a busy table of several
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_hottest_region_share{table="hot"}', values: 0.9x40 }
      - { series: 'hbase_sink_regions{table="hot"}', values: 16x40 }
      - { series: 'hbase_sink_rows_written_total{table="hot", topic="t"}', values: 0+60000x40 }
      - { series: 'hbase_sink_hottest_region_share{table="even"}', values: 0.1x40 }
      - { series: 'hbase_sink_regions{table="even"}', values: 16x40 }
      - { series: 'hbase_sink_rows_written_total{table="even", topic="t"}', values: 0+60000x40 }
      - { series: 'hbase_sink_hottest_region_share{table="small"}', values: 1x40 }
      - { series: 'hbase_sink_regions{table="small"}', values: 1x40 }
      - { series: 'hbase_sink_rows_written_total{table="small", topic="t"}', values: 0+60000x40 }
      - { series: 'hbase_sink_hottest_region_share{table="quiet"}', values: 0.9x40 }
      - { series: 'hbase_sink_regions{table="quiet"}', values: 16x40 }
      - { series: 'hbase_sink_rows_written_total{table="quiet", topic="t"}', values: 0+60x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="HbaseSinkHotRegion", table="hot"}', value: 1 }

  - name: the buffer stays full
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_buffer_bytes', values: 50x19 90x20 }
      - { series: 'hbase_sink_buffer_limit_bytes', values: 100x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="HbaseSinkBufferFull"}', value: 1 }

  - name: a breaker that probes is still open
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_lookup_breaker_state', values: 0x9 2 1 2 1 2 1 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="HbaseSinkLookupBreakerOpen"}', value: 1 }

  - name: a window stops
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_ready', values: 1x9 0x20 }
      - { series: 'hbase_sink_window_state{state="running"}', values: 1x9 0x20 }
      - { series: 'hbase_sink_window_state{state="halted"}', values: 0x9 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="HbaseSinkWindowStopped"}', value: 1 }

  - name: a watermark is stalled only if records come or wait
    interval: 1m
    input_series:
      - *up
      - { series: 'hbase_sink_watermark_seconds{topic="reading", table="t"}', values: 5x30 }
      - { series: 'hbase_sink_window_lag_records{topic="reading", table="t"}', values: 0x30 }
      - { series: 'hbase_sink_records_total{topic="reading", outcome="upserted"}', values: 0+9x30 }
      - { series: 'hbase_sink_watermark_seconds{topic="waiting", table="t"}', values: 5x30 }
      - { series: 'hbase_sink_window_lag_records{topic="waiting", table="t"}', values: 7x30 }
      - { series: 'hbase_sink_records_total{topic="waiting", outcome="upserted"}', values: 9x30 }
      - { series: 'hbase_sink_watermark_seconds{topic="quiet", table="t"}', values: 5x30 }
      - { series: 'hbase_sink_window_lag_records{topic="quiet", table="t"}', values: 0x30 }
      - { series: 'hbase_sink_records_total{topic="quiet", outcome="upserted"}', values: 9x30 }
      - { series: 'hbase_sink_watermark_seconds{topic="moving", table="t"}', values: 0+60x30 }
      - { series: 'hbase_sink_window_lag_records{topic="moving", table="t"}', values: 7x30 }
      - { series: 'hbase_sink_records_total{topic="moving", outcome="upserted"}', values: 0+9x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HbaseSinkWatermarkStalled", topic="reading", table="t"}', value: 1 }
          - { labels: '{alertname="HbaseSinkWatermarkStalled", topic="waiting", table="t"}', value: 1 }
