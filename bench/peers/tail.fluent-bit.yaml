# It keeps no positions here, which would slow it. The tcp input only shows that it has started.
service: {flush: 0.1, log_level: warn, http_server: off}
pipeline:
  inputs:
    - {name: tail, tag: b, path: '${LOGS}/*.log', path_key: path, read_from_head: on, buffer_chunk_size: 256k, buffer_max_size: 1M, mem_buf_limit: 256M, threaded: on}
    - {name: tcp, tag: idle, listen: 127.0.0.1, port: @IN@}
  outputs:
    - {name: tcp, match: b, host: 127.0.0.1, port: @OUT@, retry_limit: no_limits, workers: 2, format: json_lines}
