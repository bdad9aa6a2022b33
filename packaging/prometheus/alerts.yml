# They expect the scrape job to be named "pipeline". docs/troubleshooting.md has the remedies.
groups:
  - name: pipeline
    rules:
      - alert: PipelineDown
        expr: up{job="pipeline"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: PipelineLosingEvents
        # A reason's series begins with its first loss, which increase() does not see.
        expr: |
          increase(pipeline_dropped_events_total[10m]) > 0
          or (pipeline_dropped_events_total unless pipeline_dropped_events_total offset 10m) > 0
        labels: { severity: critical }
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} has lost events: {{ $labels.reason }}."

      - alert: PipelineWALFailed
        expr: pipeline_wal_failed == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} cannot write its WAL and refuses input. Check the disk."

      - alert: PipelineQueueStopped
        expr: pipeline_queue_stopped == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.pipeline }} has stopped at an event too large for its queue."

      - alert: PipelineOutputBehind
        expr: pipeline_queue_oldest_event_age_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind. `pipeline status` says why."

      - alert: PipelineInputPaused
        expr: rate(pipeline_input_paused_seconds_total[5m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.pipeline }} is paused {{ $value | humanizePercentage }} of the time. `pipeline status` says why."

      - alert: PipelineWALFilling
        # Space that only wal.retain holds gives way, so it takes a lagging output too.
        expr: |
          pipeline_wal_size_bytes / pipeline_wal_max_size_bytes > 0.8
          and on (instance, pipeline) pipeline_queue_oldest_event_age_seconds > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The WAL of {{ $labels.pipeline }} is {{ $value | humanizePercentage }} full. Inputs wait once it is full."

      - alert: PipelineWriterSilent
        expr: pipeline_order_blocked == 1 and ignoring (writer) pipeline_queue_oldest_event_age_seconds > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.pipeline }} waits for writer {{ $labels.writer }}."

      - alert: PipelineDeadLetters
        expr: pipeline_dead_letters_held_events > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} holds {{ $value }} dead letters. `pipeline dlq list {{ $labels.pipeline }}` says why."

      - alert: PipelineFilterFailing
        expr: rate(pipeline_filter_failures_total[5m]) / rate(pipeline_filter_events_total[5m]) >= 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Filter {{ $labels.filter }} of {{ $labels.pipeline }} fails on {{ $value | humanizePercentage }} of its events. Open it on the status page to see why."

      - alert: PipelineConditionFailing
        expr: rate(pipeline_condition_failures_total[5m]) / sum without (input) (rate(pipeline_input_events_total[5m])) >= 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Conditions of {{ $labels.pipeline }} fail on many events, and count as false. `pipeline status` names them."

      - alert: PipelineCodecFailing
        expr: rate(pipeline_input_codec_failures_total[5m]) / rate(pipeline_input_events_total[5m]) >= 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.pipeline }} cannot decode {{ $value | humanizePercentage }} of its events. Check its codec."

      - alert: PipelineInputRefusing
        # The window is shorter than `for`, so that a single stray request does not alert.
        expr: rate(pipeline_input_refusals_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Input {{ $labels.input }} of {{ $labels.pipeline }} keeps refusing senders: {{ $labels.reason }}."

      - alert: PipelineReloadFailed
        expr: pipeline_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its new config, and may not start with it."

      - alert: PipelineKafkaPartitionBlocked
        expr: pipeline_kafka_partition_blocked == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} cannot read partition {{ $labels.partition }} of {{ $labels.topic }}: {{ $labels.reason }}."

      - alert: PipelineKafkaRecordsLost
        # The loss is mostly found at a start, before the first scrape.
        expr: |
          increase(pipeline_kafka_lost_records_total[10m]) > 0
          or (pipeline_kafka_lost_records_total unless pipeline_kafka_lost_records_total offset 10m) > 0
        labels: { severity: critical }
        annotations:
          summary: "Kafka deleted records of {{ $labels.topic }} before pipeline {{ $labels.pipeline }} had read them."
