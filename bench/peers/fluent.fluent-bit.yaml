service: {flush: 0.1, log_level: warn, http_server: off}
pipeline:
  inputs:
    - {tag: b, listen: 127.0.0.1, port: @IN@, net.backlog: 4096, name: forward, workers: 2}
  outputs:
    - {name: tcp, match: '*', host: 127.0.0.1, port: @OUT@, retry_limit: no_limits, workers: 2, format: json_lines, json_date_key: false}
