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
  enable: [depguard, errorlint, gochecknoinits, gocritic, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    errorlint:
      comparison: false # io.EOF and its kind are returned bare
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: "${base-path}/internal/lint/rules.go"
    depguard:
      rules:
        core:
          files: ["**/core/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/app, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/inputs, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/filters, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/outputs, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/plugins, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal, desc: imports point down }
        components:
          files: ["**/inputs/**", "**/filters/**", "**/outputs/**", "**/plugins/**"]
          list-mode: lax
          allow:
            - github.com/pipeline/pipeline/inputs/internal
            - github.com/pipeline/pipeline/inputs/file/internal
            - github.com/pipeline/pipeline/filters/internal
            - github.com/pipeline/pipeline/outputs/internal
          deny:
            - { pkg: github.com/pipeline/pipeline/inputs/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/filters/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/outputs/, desc: components never import each other }
            - { pkg: github.com/pipeline/pipeline/core/queue, desc: a component sees deliveries and not the queue }
            - { pkg: github.com/pipeline/pipeline/core/wal, desc: a component sees deliveries and not the WAL }
            - { pkg: github.com/pipeline/pipeline/internal/engine, desc: the engine calls components and not the reverse }
            - { pkg: github.com/pipeline/pipeline/internal/config, desc: a component has its own settings }
            - { pkg: github.com/pipeline/pipeline/internal/admin, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/cli, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/app, desc: imports point down }
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/inputs, desc: only app/builtin lists the built-ins }
            - { pkg: github.com/pipeline/pipeline/filters, desc: only app/builtin lists the built-ins }
            - { pkg: github.com/pipeline/pipeline/outputs, desc: only app/builtin lists the built-ins }
            - { pkg: github.com/pipeline/pipeline/app, desc: imports point down }
        libraries:
          files: ["**/internal/intake/**", "**/internal/lang/**", "**/internal/logging/**", "**/internal/plugin/**", "**/internal/settings/**", "**/internal/transport/**", "**/internal/wait/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/internal/admin, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/cli, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/config, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/engine, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/core/queue, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/core/wal, desc: imports point down }
        config:
          files: ["**/internal/config/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/internal/admin, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/cli, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/engine, desc: imports point down }
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - { pkg: github.com/pipeline/pipeline/internal/admin, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/cli, desc: imports point down }
            - { pkg: github.com/pipeline/pipeline/internal/config/, desc: the engine knows the model and no front end }
        admin:
          files: ["**/internal/admin/**"]
          deny:
            - { pkg: github.com/pipeline/pipeline/internal/cli, desc: imports point down }
