# promtool test rules packaging/prometheus/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: the very first loss alerts, and the alert ends
    interval: 1m
    input_series:
      - { series: 'pipeline_dropped_events_total{pipeline="web",reason="CORRUPT"}', values: "_x20 3x40" }
    alert_rule_test:
      - { alertname: PipelineLosingEvents, eval_time: 15m }
      - alertname: PipelineLosingEvents
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: web, reason: CORRUPT }
            exp_annotations: { summary: "Pipeline web has lost events: CORRUPT." }
      - { alertname: PipelineLosingEvents, eval_time: 40m }

  - name: a WAL that is full of retained events is no cause for alarm
    interval: 1m
    input_series:
      - { series: 'pipeline_wal_size_bytes{instance="a",pipeline="web"}', values: "90x40" }
      - { series: 'pipeline_wal_max_size_bytes{instance="a",pipeline="web"}', values: "100x40" }
      - { series: 'pipeline_queue_oldest_event_age_seconds{instance="a",pipeline="web",output="file"}', values: "0x20 60+60x20" }
    alert_rule_test:
      - { alertname: PipelineWALFilling, eval_time: 19m }
      - alertname: PipelineWALFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, pipeline: web }
            exp_annotations: { summary: "The WAL of web is 90% full. Inputs wait once it is full." }
