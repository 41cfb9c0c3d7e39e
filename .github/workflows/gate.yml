# A workflow for other repositories to call: see docs/gates.md.
name: mynah gate

on:
  workflow_call:
    inputs:
      dir:
        description: The folder that holds gates.toml.
        type: string
        default: .
      repository:
        description: Where to clone mynah from.
        type: string
        required: true
      ref:
        description: The revision of mynah to judge with.
        type: string
        required: true
      base:
        description: A commit of the calling repository, to show the rows that changed; or a revision of mynah, to compare speed with.
        type: string
        default: ""

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          path: subject
          lfs: true
          fetch-depth: ${{ inputs.base != '' && '0' || '1' }}
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.repository }}
          ref: ${{ inputs.ref }}
          path: mynah
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          check-latest: true
          cache-dependency-path: mynah/go.sum
      - name: Judge the gates
        working-directory: mynah
        env:
          DIR: ${{ inputs.dir }}
          BASE: ${{ inputs.base }}
        run: |
          make build
          bin/mynah gate --dir "../subject/$DIR" --base "$BASE" --out ../report
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('report/report.md') != '' }}
        run: cat report/report.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mynah-report
          path: report
