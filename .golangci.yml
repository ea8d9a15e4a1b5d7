version: "2"
run:
  timeout: 10m
  build-tags: [soak]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - funlen
    - gocognit
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    funlen: {lines: 70, statements: 50}
    gocognit: {min-complexity: 30}
    lll: {line-length: 120, tab-width: 4}
    nolintlint: {require-explanation: true, require-specific: true}
    # Imports point one way: cmd, then the jobs, then warehouse, rules and sql, then internal.
    # Tests may reach across, to load and query.
    depguard:
      rules:
        jobs:
          list-mode: lax
          files: ["**/etl/**", "**/reports/**", "**/query/**", "**/erase/**", "**/rollup/**", "!$test"]
          allow: [healthctl/internal, healthctl/warehouse, healthctl/rules, healthctl/sql, healthctl/etl, healthctl/reports]
          deny: [{pkg: healthctl/, desc: a job imports no other job}]
        sources:
          list-mode: lax
          files: ["**/reports/**", "**/query/**", "**/erase/**", "**/rollup/**", "!$test"]
          deny: [{pkg: healthctl/etl, desc: a job imports no other job}]
        readers:
          list-mode: lax
          files: ["**/etl/**", "**/query/**", "**/erase/**", "**/rollup/**", "!$test"]
          deny: [{pkg: healthctl/reports, desc: a job imports no other job}]
        warehouse:
          list-mode: lax
          files: ["**/warehouse/**", "!$test"]
          allow: [healthctl/internal, healthctl/warehouse]
          deny: [{pkg: healthctl/, desc: the warehouse imports only internal}]
        foundations:
          list-mode: lax
          files: ["**/internal/**", "**/rules/**", "**/sql/**", "**/fixtures/*.go", "!$test"]
          allow: [healthctl/internal, healthctl/rules/]
          deny: [{pkg: healthctl/, desc: this package imports only internal}]
        campaign:
          list-mode: lax
          files: ["**/campaign/**", "!$test"]
          deny:
            - {pkg: healthctl/server, desc: no job imports the server}
            - {pkg: healthctl/ops, desc: no job imports the status}
        delivery:
          list-mode: lax
          files: ["**/campaign/delivery/**", "!$test"]
          allow: [healthctl/internal, healthctl/rules]
          deny: [{pkg: healthctl/, desc: delivery works without a warehouse}]
        rules-do-no-io:
          list-mode: lax
          files: ["**/rules/**", "!$test"]
          deny:
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net, desc: rules do no I/O}
            - {pkg: database/sql, desc: rules do no I/O}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [healthctl]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
