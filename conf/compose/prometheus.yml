rule_files: [prometheus-alerts.yml]

scrape_configs:
  - job_name: hbase-sink
    scrape_interval: 5s
    static_configs:
      - targets: ["hbase-sink:9464"]
