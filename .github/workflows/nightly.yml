name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Accept the last nightly's red results as the baseline
        type: boolean
        default: false

permissions:
  contents: read

# Each night builds on the last, so two may not run at once.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  plan:
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    permissions:
      actions: read # to download the last nightly's baseline
      contents: read
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install nox
      - id: plan
        run: exec nox -s plan
        env:
          GH_TOKEN: ${{ github.token }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
          TURNPROOF_ACCEPT: ${{ inputs.accept }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: baseline
          path: .artifacts/last-nightly/
          include-hidden-files: true
          if-no-files-found: error
          overwrite: true

  run:
    name: ${{ matrix.agent }} on ${{ matrix.model }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install nox
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 26
          package-manager-cache: false
      - run: python ci/agents/install.py .nox/agents && echo "$PWD/.nox/agents/bin" >> "$GITHUB_PATH"
      # Ubuntu refuses user namespaces, without which an attempt has no loopback or /tmp of its own.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: baseline
          path: .artifacts/last-nightly/
      - run: exec nox -s nightly -- --entry "$ENTRY"
        env:
          ENTRY: ${{ matrix.entry }}
          # Each job gets only its own vendor's key. An unset one is empty, which is an error.
          ANTHROPIC_API_KEY: ${{ matrix.key == 'ANTHROPIC_API_KEY' && secrets.ANTHROPIC_API_KEY || '' }}
          OPENAI_API_KEY: ${{ matrix.key == 'OPENAI_API_KEY' && secrets.OPENAI_API_KEY || '' }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: shard-${{ matrix.entry }}-${{ github.run_attempt }}
          path: .artifacts/shards/
          include-hidden-files: true
          if-no-files-found: error

  # The one verdict. It always runs, and whatever the plan has and no shard reports is an error.
  verdict:
    needs: [plan, run]
    if: always()
    permissions:
      actions: read # to download the baseline, if the plan job could not
      contents: read
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install nox
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: .artifacts/shards/
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: baseline
          path: .artifacts/last-nightly/
      - run: exec nox -s verdict
        env:
          GH_TOKEN: ${{ github.token }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: nightly-report
          path: .artifacts/merged/
          include-hidden-files: true
          if-no-files-found: error
          overwrite: true
      - run: test "$GREEN" = true
        env:
          GREEN: ${{ needs.plan.result == 'success' && needs.run.result == 'success' }}
