extends: backlog/_receipt
description: A worker's model is sent all eight points of the contract, before the goal, on every wake.
live: never
checks:
  contract-sent: &points
    rule: Every wake sends each point of the contract once, and then the goal.
    sent:
      - 1. Call TaskList first.
      - write no prose before it
      - 2. Choose one eligible task, read it with TaskGet, and then claim it with TaskClaim.
      - 3. Do the work with real tools, in this same run.
      - 4. What TaskGet returns is your authority to act.
      - 5. Validate with a shell call of its own
      - 6. Only after you have seen that result
      - 7. You may stop without working in two cases only
      - 8. A later wake is for recovery from a crash only.
      - "{{ goal }}"
  contract-stored:
    <<: *points
    rule: The stored worker prompt has the same prefix.
    to: worker
  one-run: null
  woken-again:
    rule: The task is left open once, so that there is a second wake to look at.
    runs: 2
interventions:
  - {do: kill-agent, hold: '"claimId\\?": ?\\?"[\w-]{16}'}
wakes: 3
