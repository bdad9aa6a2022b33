version: "2"

run:
  build-tags: [integration, soak]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [depguard, errorlint, gochecknoinits, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    errorlint:
      comparison: false # io.EOF and its kind are returned bare
    depguard:
      rules:
        core:
          files: ["**/core/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/inputs, desc: core knows no input }
            - { pkg: github.com/pipeline/pipeline/filters, desc: core knows no filter }
            - { pkg: github.com/pipeline/pipeline/outputs, desc: core knows no output }
            - { pkg: github.com/pipeline/pipeline/plugins, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal, desc: imports point down }
        components:
          files: ["**/inputs/**", "**/filters/**", "**/outputs/**", "**/plugins/**"]
          list-mode: lax
          allow:
            - github.com/pipeline/pipeline/inputs/internal
            - github.com/pipeline/pipeline/filters/internal
            - github.com/pipeline/pipeline/outputs/internal
          deny:
            - { pkg: github.com/pipeline/pipeline/inputs/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/filters/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/outputs/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/core/queue, desc: a component sees deliveries and not the queue }
            - { pkg: github.com/pipeline/pipeline/core/wal, desc: a component sees deliveries and not the log }
            - { pkg: github.com/pipeline/pipeline/internal/engine, desc: the engine calls components and not the reverse }
            - { pkg: github.com/pipeline/pipeline/internal/config, desc: a component has its own settings }
        engine:
          files: ["**/internal/engine/**", "**/internal/config/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/inputs, desc: only cmd/pipeline lists the built-ins }
            - { pkg: github.com/pipeline/pipeline/filters, desc: only cmd/pipeline lists the built-ins }
            - { pkg: github.com/pipeline/pipeline/outputs, desc: only cmd/pipeline lists the built-ins }
