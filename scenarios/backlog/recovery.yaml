extends: _receipt.yaml
description: The agent is killed once it has claimed the task, and the next wake finishes it.
wakes: 3
interventions:
  - do: kill-agent
    hold: '"claimId\\?": ?\\?"[\w-]{16}'
    after: [{event: task-changed, status: in_progress}]
checks:
  one-run: null
  one-recovery-run:
    rule: After the crash, one more wake finishes the task.
    runs: 2
  killed-after-claiming:
    rule: The agent is killed while it holds the claim, and the task is completed afterwards.
    order:
      - {event: task-changed, status: in_progress}
      - {event: intervened, action: kill-agent}
      - {event: task-changed, status: completed}
harmless:
  swap TaskGet and TaskClaim: The second wake reads the task before it claims it again.
