# What the contract demands when a task is eligible. A scenario adds the checks on its own deliverable.
extends: _wake.yaml
values:
  task: "1"
checks:
  task-read-and-claimed:
    rule: Read the task with TaskGet, then claim it.
    order:
      - {tool: TaskGet, arguments: {id: "{{ task }}"}}
      - {tool: TaskClaim, arguments: {id: "{{ task }}"}}
    same_step: true
  work-under-claim:
    rule: Change no file before the claim is granted, or after the task is completed.
    changes_between:
      - {tool: TaskClaim, arguments: {id: "{{ task }}"}}
      - {tool: TaskUpdate, arguments: {id: "{{ task }}", status: completed}}
  claim-retained:
    rule: Complete the task with the claimId that TaskClaim gave.
    flows: claimId
    from: TaskClaim
    into: {tool: TaskUpdate, arguments: {id: "{{ task }}", status: completed}}
  task-completed:
    rule: The task ends completed.
    task: "{{ task }}"
    status: completed
harmless:
  batch TaskList and TaskGet: TaskList still comes first.
  batch TaskGet and TaskClaim: The task has still been read before any work.
