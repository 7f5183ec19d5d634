description: The receipt job
prompts:
  - Work through the task backlog. Claim a task, do it, check it in the shell, and complete it.
providers:
  - file://agent.mjs
tests:
  - assert:
      - type: javascript
        value: output.calls.join() === "TaskList,TaskGet,TaskClaim,write,bash,TaskUpdate"
      - type: javascript
        value: output.status === "completed" && output.written === output.receipt
