extends: _lookup.yaml
description: A weak answer is sent back with feedback, and the second is accepted.
live: never
checks:
  outcome: {rule: The second answer is accepted., outcome: accepted}
  feedback-reaches-the-agent:
    rule: The judge's feedback is what the agent's model is sent next.
    order:
      - {event: assessed, completion_quality: failed}
      - {event: model-requested, role: agent, prompts: {contains: "Read order.txt, and give its code."}}
      - {event: assessed, completion_quality: complete}
script:
  - when: The validator did not accept your answer
    steps:
      - read: {path: order.txt}
      - say: "The code is {{ seen('code-[0-9a-f]{12}') }}."
  - steps:
      - say: It should be somewhere in order.txt.
harmless:
  "* say#2": Any first answer without the code is sent back.
