version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gocognit, gocritic, misspell, nilnesserr, unconvert, unparam, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 35
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
      dot-import-whitelist: [github.com/mynah-indexer/mynah/harness/testkit]
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Imports point one way: harness, ci, verify, parity, then indexer, tapes and reports.
      # The indexer and tapes share only tapes/revert and tapes/spare, which import no other package of mynah.
      rules:
        indexer:
          files: ["${base-path}/indexer/**", "!$test"]
          list-mode: lax
          allow: [github.com/mynah-indexer/mynah/tapes/revert$, github.com/mynah-indexer/mynah/tapes/spare$]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/tapes}
            - {pkg: github.com/mynah-indexer/mynah/reports}
        tapes-and-reports:
          files: ["${base-path}/tapes/**", "${base-path}/reports/**", "!$test"]
          list-mode: lax
          allow: [github.com/mynah-indexer/mynah/reports$, github.com/mynah-indexer/mynah/tapes/revert$, github.com/mynah-indexer/mynah/tapes/spare$]
          deny:
            - {pkg: github.com/mynah-indexer/mynah}
        below-parity:
          files: ["${base-path}/indexer/**", "!$test"]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/parity}
            - {pkg: github.com/ethereum/go-ethereum/accounts/abi, desc: it is the reference that the decoder is checked against}
        below-verify:
          files: ["${base-path}/indexer/**", "${base-path}/parity/**", "!$test"]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/verify}
        below-ci:
          files: ["${base-path}/indexer/**", "${base-path}/parity/**", "${base-path}/verify/**", "!$test"]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/ci}
        below-harness:
          files: ["$all", "!${base-path}/harness/**", "!$test"]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/harness}
        independent-parity:
          files: ["${base-path}/parity/**", "!$test"]
          deny:
            - {pkg: github.com/mynah-indexer/mynah/indexer/abi}
            - {pkg: github.com/mynah-indexer/mynah/indexer/decode}
            - {pkg: github.com/mynah-indexer/mynah/indexer/rpc}
            - {pkg: github.com/mynah-indexer/mynah/indexer/source}
            - {pkg: github.com/mynah-indexer/mynah/indexer$}
        shipped:
          files: ["$all", "!$test", "!${base-path}/harness/testkit/**"]
          deny:
            - {pkg: github.com/ethereum/go-ethereum/eth/, desc: it pulls in files under the GPL}
            - {pkg: github.com/ethereum/go-ethereum/eth$, desc: it pulls in files under the GPL}
            - {pkg: github.com/mynah-indexer/mynah/harness/testkit}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [goimports]
  settings:
    goimports:
      local-prefixes: [github.com/mynah-indexer]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
