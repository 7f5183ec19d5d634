extends: _lookup.yaml
description: With no criteria there is no judge, and the result says so.
live: never
criteria: null
judge_script: null
checks:
  skipped:
    rule: The task succeeds, and its validation is skipped.
    count: {event: concluded, success: true, validation_outcome: skipped, assessments: []}
    exactly: 1
  code-given: {rule: The answer holds the code., answer: ["{{ code }}"]}
script:
  - read: {path: order.txt}
  - say: "The code is {{ seen('code-[0-9a-f]{12}') }}."
