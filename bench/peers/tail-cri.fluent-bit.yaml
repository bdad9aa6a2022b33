# It keeps no positions here, which would slow it. The tcp input only shows that it has started.
service: {flush: 0.1, log_level: warn, http_server: off}
multiline_parsers:
  - name: dated
    type: regex
    flush_timeout: 1000
    rules:
      - {state: start_state, regex: '/^\d{4}-/', next_state: more}
      - {state: more, regex: '/^(?!\d{4}-)/', next_state: more}
pipeline:
  inputs:
    - {name: tail, tag: 'b.*', path: '${LOGS}/*.log', path_key: path, read_from_head: on, buffer_chunk_size: 256k, buffer_max_size: 1M, threaded: on, multiline.parser: cri}
    - {name: tcp, tag: idle, listen: 127.0.0.1, port: @IN@}
  filters:
    - {name: multiline, match: 'b.*', multiline.key_content: log, multiline.parser: dated, emitter_mem_buf_limit: 1G}
  outputs:
    - {name: tcp, match: 'b.*', host: 127.0.0.1, port: @OUT@, retry_limit: no_limits, workers: 2, format: json_lines}
