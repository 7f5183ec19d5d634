prompt: List the files.
checks:
  lists: {count: bash, at_least: 1}
script:
  - say: I will list them.
