version: "2"

run:
  # In CI the linter gets only the time that the tests leave idle.
  timeout: 60m

linters:
  default: standard
  # `make lint` runs go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv|Environ)$
          msg: packages take a config struct; only the wiring reads the environment
    nolintlint:
      require-explanation: true
      require-specific: true
    # The arrows of the layout table in docs/architecture.md.
    depguard:
      rules:
        asynq-stays-in-queue:
          files: ["!${base-path}/queue/**", "!${base-path}/bench/**"]
          deny:
            - { pkg: github.com/hibiken/asynq, desc: only queue talks to asynq }
        s3-stays-in-the-wiring:
          files: ["!${base-path}/blob/s3/**", "!${base-path}/internal/{wiring,testenv}/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/blob/s3, desc: a program that embeds drover need not link an S3 client }
            - { pkg: github.com/minio/minio-go, desc: only blob/s3 talks to S3 }
        no-templates:
          files: ["!${base-path}/bench/**", "!$test"]
          deny:
            - { pkg: text/template, desc: it keeps the linker from dropping unused methods - a quarter of the binary }
            - { pkg: html/template, desc: it keeps the linker from dropping unused methods - a quarter of the binary }
        only-main-imports-the-command:
          files: ["!${base-path}/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/internal/cli, desc: only main imports the command }
        wiring-stays-on-top:
          files: ["!${base-path}/internal/{cli,doctor,wiring,hermes}/**", "!${base-path}/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/internal/wiring$, desc: take the parts that the wiring makes }
            - { pkg: github.com/drover-fleet/drover/internal/server, desc: only the command starts a server }
            - { pkg: github.com/drover-fleet/drover/internal/config, desc: take a plain config struct }
        embedded-store-stays-in-the-wiring:
          files: ["!${base-path}/internal/{cli,doctor,wiring,hermes,store/embedded}/**", "!${base-path}/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/internal/store/embedded, desc: take a Redis client }
        fleet-stays-above-the-stores:
          files: ["!${base-path}/internal/{cli,doctor,wiring,hermes,server,fleet}/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/internal/fleet, desc: take queue.Rules or a store }
            - { pkg: github.com/drover-fleet/drover/client, desc: against the layout's arrows }
        concrete-parts-stay-in-the-wiring:
          files: ["${base-path}/{worker,scheduler}/**", "${base-path}/internal/{agent,cli,server,doctor}/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/backends/, desc: only internal/wiring knows the concrete backends }
            - { pkg: github.com/drover-fleet/drover/tools/, desc: only internal/wiring knows the concrete toolsets }
        operations:
          files: ["${base-path}/client/**", "${base-path}/internal/{fleet,server}/**", "!$test"]
          deny:
            - { pkg: github.com/drover-fleet/drover/backends/, desc: only internal/wiring knows the concrete backends }
            - { pkg: github.com/drover-fleet/drover/worker, desc: an operation runs no job }
        leaves:
          files: ["${base-path}/internal/{api,host,net,text}/**", "${base-path}/{blob,transcript}/**", "!$test"]
          deny:
            - &queue { pkg: github.com/drover-fleet/drover/queue, desc: against the layout's arrows }
        bottom:
          files:
            - "${base-path}/{queue,backends,blob,transcript}/**"
            - "${base-path}/internal/{api,deliver,host,model,net,text}/**"
            - "${base-path}/internal/store/{lua,page,profile,wake}/**"
            - "!$test"
          deny:
            - &kanban { pkg: github.com/drover-fleet/drover/kanban, desc: against the layout's arrows }
            - &scheduler { pkg: github.com/drover-fleet/drover/scheduler, desc: against the layout's arrows }
            - &tools { pkg: github.com/drover-fleet/drover/tools, desc: against the layout's arrows }
            - &worker { pkg: github.com/drover-fleet/drover/worker, desc: against the layout's arrows }
            - &agent { pkg: github.com/drover-fleet/drover/internal/agent, desc: against the layout's arrows }
        backends:
          files: ["${base-path}/backends/**", "${base-path}/internal/model/**", "!$test"]
          deny: [*queue]
        sources:
          files: ["${base-path}/kanban/**", "${base-path}/scheduler/**", "!$test"]
          deny:
            - &backends { pkg: github.com/drover-fleet/drover/backends, desc: against the layout's arrows }
            - *tools
            - *worker
            - *agent
        queue:
          files: ["${base-path}/{queue,blob}/**", "!$test"]
          deny: [*backends]
        tools:
          files: ["${base-path}/tools/**", "!$test"]
          deny: [*worker, *agent]
        agent:
          files: ["${base-path}/internal/agent/**", "!$test"]
          deny:
            - *queue
            - *worker
            - *kanban
            - *scheduler
            - { pkg: github.com/redis/go-redis, desc: the step loop knows no Redis }
        worker:
          files: ["${base-path}/worker/**", "!$test"]
          deny: [*kanban, *scheduler]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (internal/(cli|config|doctor|testenv|wiring)/|cmd/|bench/|examples/|test/|_test\.go$)
        linters: [forbidigo]

formatters:
  enable: [gofmt]
