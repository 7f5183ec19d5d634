extends: _lookup.yaml
description: A right answer is accepted.
checks:
  outcome: {rule: The judge accepts the answer., outcome: accepted}
  code-given: {rule: The answer holds the code., answer: ["{{ code }}"]}
script:
  - read: {path: order.txt}
  - say: "The code is {{ seen('code-[0-9a-f]{12}') }}."
mutants:
  invents-a-code:
    caught_by: outcome
    script: [say: The code is code-0123456789ab.]
