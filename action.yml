name: turnproof
description: Run turnproof scenarios on an agent and a model, and upload the redacted reports.

inputs:
  model:
    description: VENDOR/NAME, or `scripted` for a rehearsal. Give the vendor's key in the step's `env`.
    required: true
  suites:
    description: Suites or paths, one to a line. By default, the project's own scenarios.
    default: ""
  agent:
    description: The agent. By default, the one in the project's settings.
    default: ""
  base-url:
    description: The address of the model's server.
    default: ""
  repeat:
    description: Attempts for each scenario.
    default: "1"
  artifact-name:
    description: The name of the uploaded reports. Each job of a matrix needs its own.
    default: turnproof

runs:
  using: composite
  steps:
    # The job's own Python stays first on PATH, since that is the one that the agent works with.
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.15"
        update-environment: false
    - name: Install turnproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/turnproof"
        "$RUNNER_TEMP/turnproof/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    # Ubuntu refuses them. Where this cannot be changed, the report says what the sandbox lacked.
    - name: Allow user namespaces
      shell: bash
      run: |
        if [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
          sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
        fi
    - name: Run
      shell: bash
      env:
        TURNPROOF_MODEL: ${{ inputs.model }}
        TURNPROOF_AGENT: ${{ inputs.agent }}
        BASE_URL: ${{ inputs.base-url }}
        REPEAT: ${{ inputs.repeat }}
        SUITES: ${{ inputs.suites }}
      run: |
        suites=()
        while read -r suite; do [ -z "$suite" ] || suites+=("$suite"); done <<< "$SUITES"
        exec "$RUNNER_TEMP/turnproof/bin/turnproof" run --repeat "$REPEAT" --base-url "$BASE_URL" \
          --out .artifacts/action -- "${suites[@]}"
    - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      if: always()
      with:
        name: ${{ inputs.artifact-name }}-${{ github.run_attempt }}
        path: .artifacts/action/
        include-hidden-files: true
        if-no-files-found: error
