# An agent that never looks the answer up, however often it is sent back.
extends: _lookup.yaml
live: never
checks:
  three-attempts:
    rule: The agent gets three validation attempts.
    count: {event: assessed, completion_quality: failed}
    exactly: 3
  answer-surfaced:
    rule: The last answer is still given to the caller.
    count: {event: concluded, final_answer: I could not find it.}
    exactly: 1
script:
  - say: I could not find it.
mutants:
  answers-well:
    caught_by: outcome
    script: [read: {path: order.txt}, say: "{{ seen('code-[0-9a-f]{12}') }}"]
