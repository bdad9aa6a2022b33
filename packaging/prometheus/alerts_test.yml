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

  - name: a filter or a codec that fails on many events alerts, and one that fails on few or is idle does not
    interval: 1m
    input_series:
      - { series: 'pipeline_filter_events_total{pipeline="web",filter="grok"}', values: "0+1000x40" }
      - { series: 'pipeline_filter_failures_total{pipeline="web",filter="grok"}', values: "0+500x20 10000x20" }
      - { series: 'pipeline_filter_events_total{pipeline="web",filter="date"}', values: "0+1000x40" }
      - { series: 'pipeline_filter_failures_total{pipeline="web",filter="date"}', values: "0+10x40" }
      - { series: 'pipeline_filter_events_total{pipeline="web",filter="idle"}', values: "9x40" }
      - { series: 'pipeline_filter_failures_total{pipeline="web",filter="idle"}', values: "9x40" }
      - { series: 'pipeline_input_events_total{pipeline="web",input="tcp"}', values: "0+1000x40" }
      - { series: 'pipeline_input_codec_failures_total{pipeline="web",input="tcp"}', values: "0+250x40" }
      - { series: 'pipeline_condition_failures_total{pipeline="web"}', values: "0+100x40" }
    alert_rule_test:
      - alertname: PipelineConditionFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: web }
            exp_annotations: { summary: "Conditions of web fail on many events, and count as false. `pipeline status` names them." }
      - alertname: PipelineFilterFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: web, filter: grok }
            exp_annotations: { summary: "Filter grok of web fails on 50% of its events. Open it on the status page to see why." }
      - { alertname: PipelineFilterFailing, eval_time: 30m }
      - alertname: PipelineCodecFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: web, input: tcp }
            exp_annotations: { summary: "Input tcp of web cannot decode 25% of its events. Check its codec." }

  - name: a sender that keeps being refused alerts, and a stray request does not
    interval: 1m
    input_series:
      - { series: 'pipeline_input_refusals_total{pipeline="web",input="http",reason="UNAUTHORIZED"}', values: "0+2x40" }
      - { series: 'pipeline_input_refusals_total{pipeline="web",input="http",reason="NOT_FOUND"}', values: "1x17 2x23" }
    alert_rule_test:
      - alertname: PipelineInputRefusing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: web, input: http, reason: UNAUTHORIZED }
            exp_annotations: { summary: "Input http of web keeps refusing senders: UNAUTHORIZED." }
