version: "2"
run:
  build-tags: [minicore_disabled]
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - lll
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    lll:
      line-length: 120
      tab-width: 4
    # Imports point down the table in docs/architecture.md. Each rule denies the project as a whole, and allows what
    # lies below. A name that ends in $ is one package; any other includes those within it.
    depguard:
      rules:
        hclspec:
          list-mode: lax
          files: ["${base-path}/hclspec/**", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/internal/rowfunc
            - github.com/chronoform/chronoform/internal/sqlast
        dialect:
          list-mode: lax
          files: ["${base-path}/planner/dialect/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/internal/rowfunc
        state-and-sqltree:
          list-mode: lax
          files: ["${base-path}/state/*", "${base-path}/internal/sqltree/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
        rel-and-stage:
          list-mode: lax
          files: ["${base-path}/planner/internal/rel/*", "${base-path}/planner/internal/stage/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner/internal/rel
        temporal:
          list-mode: lax
          files: ["${base-path}/planner/internal/temporal/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/planner/internal/rel
        changelog:
          list-mode: lax
          files: ["${base-path}/planner/internal/changelog/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/internal/notation
            - github.com/chronoform/chronoform/planner/internal/temporal
        timeline:
          list-mode: lax
          files: ["${base-path}/planner/timeline/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/internal/notation
            - github.com/chronoform/chronoform/planner/internal/rel
            - github.com/chronoform/chronoform/planner/internal/temporal
            - github.com/chronoform/chronoform/planner/internal/changelog
        planner:
          list-mode: lax
          files: ["${base-path}/planner/**", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/internal/notation
            - github.com/chronoform/chronoform/internal/rowfunc
            - github.com/chronoform/chronoform/internal/sqlast
            - github.com/chronoform/chronoform/planner/internal
            - github.com/chronoform/chronoform/planner/timeline
        warehouse:
          list-mode: lax
          files: ["${base-path}/executor/warehouse/**", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/planner/dialect$
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner/inspect
            - github.com/chronoform/chronoform/internal/engine
            - github.com/chronoform/chronoform/internal/scratch
            - github.com/chronoform/chronoform/internal/sqllog
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/pgurl
            - github.com/chronoform/chronoform/executor/internal/retry
        source:
          list-mode: lax
          files: ["${base-path}/executor/source/**", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/engine
            - github.com/chronoform/chronoform/internal/notation
            - github.com/chronoform/chronoform/internal/scratch
            - github.com/chronoform/chronoform/internal/sqllog
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/executor/source
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/instants
            - github.com/chronoform/chronoform/executor/internal/pgurl
            - github.com/chronoform/chronoform/executor/internal/retry
        audit:
          list-mode: lax
          files: ["${base-path}/executor/audit/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/sqltree
        conn:
          list-mode: lax
          files: ["${base-path}/executor/internal/conn/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/scratch
            - github.com/chronoform/chronoform/internal/testhooks
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/retry
        apply:
          list-mode: lax
          files: ["${base-path}/executor/internal/apply/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/brief
            - github.com/chronoform/chronoform/executor/internal/capture
            - github.com/chronoform/chronoform/executor/internal/conn
        backup:
          list-mode: lax
          files: ["${base-path}/executor/internal/backup/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/conn
        importer:
          list-mode: lax
          files: ["${base-path}/executor/internal/importer/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/internal/scratch
            - github.com/chronoform/chronoform/internal/sqltree
            - github.com/chronoform/chronoform/executor/source$
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/conn
            - github.com/chronoform/chronoform/executor/internal/instants
        erase:
          list-mode: lax
          files: ["${base-path}/executor/internal/erase/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/executor/audit
            - github.com/chronoform/chronoform/executor/warehouse$
            - github.com/chronoform/chronoform/executor/internal/apply
            - github.com/chronoform/chronoform/executor/internal/brief
            - github.com/chronoform/chronoform/executor/internal/capture
            - github.com/chronoform/chronoform/executor/internal/conn
        impact:
          list-mode: lax
          files: ["${base-path}/executor/internal/impact/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner
            - github.com/chronoform/chronoform/executor/warehouse
            - github.com/chronoform/chronoform/executor/internal/apply
            - github.com/chronoform/chronoform/executor/internal/conn
        bind:
          list-mode: lax
          files: ["${base-path}/planner/internal/bind/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/internal/sqlast
            - github.com/chronoform/chronoform/planner/timeline
            - github.com/chronoform/chronoform/planner/internal/bindsql
            - github.com/chronoform/chronoform/planner/internal/compose
            - github.com/chronoform/chronoform/planner/internal/rel
            - github.com/chronoform/chronoform/planner/internal/stage
        notation-and-engine:
          list-mode: lax
          files:
            - ${base-path}/internal/notation/*
            - ${base-path}/internal/engine/*
            - ${base-path}/executor/internal/instants/*
            - "!$test"
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner/dialect$
        helpers:
          list-mode: lax
          files:
            - ${base-path}/executor/internal/brief/*
            - ${base-path}/executor/internal/notify/*
            - ${base-path}/executor/internal/pgurl/*
            - ${base-path}/executor/internal/retry/*
            - ${base-path}/internal/scratch/*
            - ${base-path}/internal/sqllog/*
            - "!$test"
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
        monitor:
          list-mode: lax
          files: ["${base-path}/cmd/internal/monitor/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/executor$
        ui:
          list-mode: lax
          files: ["${base-path}/cmd/internal/ui/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
          allow:
            - github.com/chronoform/chronoform/hclspec
            - github.com/chronoform/chronoform/state$
            - github.com/chronoform/chronoform/planner$
            - github.com/chronoform/chronoform/planner/timeline$
            - github.com/chronoform/chronoform/executor$
            - github.com/chronoform/chronoform/executor/audit$
            - github.com/chronoform/chronoform/executor/warehouse$
            - github.com/chronoform/chronoform/cmd/internal/view$
        oracle:
          list-mode: lax
          files: ["${base-path}/internal/harness/oracle/*", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/, desc: see docs/architecture.md }]
        product:
          list-mode: lax
          files: ["!${base-path}/internal/harness/**", "!$test"]
          deny: [{ pkg: github.com/chronoform/chronoform/internal/harness, desc: only tests may use the harness }]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
