version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # The boundaries between the folders of internal/, which docs/architecture.md describes. Tests may cross them.
    depguard:
      rules:
        config:
          files: ["**/internal/config/**", "!$test"]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal/desired, desc: &documents "documents are checked before any node is known"}
            - {pkg: github.com/hwrules/hwrules/internal/rollout, desc: *documents}
            - {pkg: github.com/hwrules/hwrules/internal/controller, desc: *documents}
            - {pkg: github.com/hwrules/hwrules/internal/node, desc: *documents}
        hardware:
          files: ["**/internal/hardware/**", "!$test"]
          list-mode: lax
          allow: [github.com/hwrules/hwrules/internal/hardware]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal, desc: "finding and matching devices knows nothing of files, rules or clusters"}
        desired:
          files: ["**/internal/desired/**", "!$test"]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal/rollout, desc: "what a node should have does not depend on what it has"}
        pure:
          files: ["**/internal/desired/**", "**/internal/rollout/**", "!$test"]
          list-mode: lax
          allow: [github.com/hwrules/hwrules/internal/node/protocol]
          deny:
            - {pkg: os, desc: &pure "desired and rollout only decide, so that the command line and the simulation can call them"}
            - {pkg: net, desc: *pure}
            - {pkg: k8s.io/client-go, desc: *pure}
            - {pkg: github.com/hwrules/hwrules/internal/controller, desc: *pure}
            - {pkg: github.com/hwrules/hwrules/internal/node, desc: &protocol "the cluster's side and a node's share only node/protocol"}
        controller:
          files: ["**/internal/controller/**", "**/cmd/hwrules-controller/**", "!$test"]
          list-mode: lax
          allow: [github.com/hwrules/hwrules/internal/node/protocol]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal/node, desc: *protocol}
        node:
          files: ["**/internal/node/**", "**/cmd/hwrules-apply/**", "**/cmd/hwrules-dra/**", "**/cmd/hwrules-source/**", "!$test"]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal/config/ruleset, desc: &told "a node is told what to do, and evaluates no rule"}
            - {pkg: github.com/hwrules/hwrules/internal/config/expr, desc: *told}
            - {pkg: github.com/hwrules/hwrules/internal/desired, desc: *told}
            - {pkg: github.com/hwrules/hwrules/internal/rollout, desc: *told}
            - {pkg: github.com/hwrules/hwrules/internal/controller, desc: *told}
        tokenless:
          files: ["**/internal/node/**", "!**/internal/node/dra/**", "**/cmd/hwrules-apply/**", "**/cmd/hwrules-source/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: &small "on a node only the DRA driver has an API token, and the other programs stay small"}
            - {pkg: github.com/hwrules/hwrules/internal/node/dra, desc: *small}
        cli:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/hwrules/hwrules/internal/cli, desc: "the command line uses the rest, and nothing uses it"}
  exclusions:
    presets:
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
