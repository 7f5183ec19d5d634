name: pr

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install nox
      # Ubuntu refuses user namespaces, without which an attempt has no loopback or /tmp of its own.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # With exec, a cancellation reaches nox, and the reports are still written.
      - run: exec nox
      - run: exec nox -s slow
      - run: exec nox -s gate -- background
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: checks-${{ github.run_attempt }}
          path: .artifacts/
          include-hidden-files: true
          if-no-files-found: error

  agents:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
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
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: exec nox -s agents
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: agents-${{ github.run_attempt }}
          path: .artifacts/
          include-hidden-files: true
          if-no-files-found: error

  # Require this job. It always runs, because GitHub takes a skipped job for a green one.
  verdict:
    needs: [checks, agents]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - run: test "$GREEN" = true
        env:
          GREEN: ${{ needs.checks.result == 'success' && needs.agents.result == 'success' }}
