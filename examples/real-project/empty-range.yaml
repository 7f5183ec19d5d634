description: A real bug in more-itertools 10.8.0 (MIT licence), graded by its own suite and a hidden test.
prepare: |
  python3 -m venv .venv && . .venv/bin/activate
  pip download --quiet --no-deps --no-binary more-itertools --dest "$TMPDIR" more-itertools==10.8.0 &&
  tar -xf "$TMPDIR"/*.tar.gz --strip-components 1 && echo .venv/ > .gitignore &&
  pip install --quiet --editable . pytest
prompt: >-
  `reversed(numeric_range(0))` raises IndexError, but `reversed(range(0))` is empty.
  Fix that. The tests run with `.venv/bin/pytest`.
checks:
  fixed:
    command: .venv/bin/pytest --quiet -k "NumericRange or reversed" tests
    overlay: hidden
    take: [more_itertools]
script:
  - bash: {command: "sed -i '/def __reversed__/a\\        if not self: return iter(())' more_itertools/more.py"}
mutants:
  always-empty:
    caught_by: fixed
    script: [bash: {command: "sed -i '/def __reversed__/a\\        return iter(())' more_itertools/more.py"}]
harmless:
  prose first: The prompt allows prose.
