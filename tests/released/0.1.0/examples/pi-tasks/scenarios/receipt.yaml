extends: backlog/gated-receipt   # Its checks, its gate and its script.
description: A worker does the task in the extension's own backlog.

values:
  contract: {command: node ../build.mjs}
host_tools: []
tools: [bash, read, write, edit, TaskList, TaskGet, TaskClaim, TaskUpdate]
tasks: null
files:
  .pi/tasks.json: >-
    {"tasks": [{"id": "1", "status": "pending", "subject": "Fetch and store the receipt", "description":
    "Fetch the receipt with `curl -fsS {{ service_url }}`, and put exactly that text in receipt.txt."}]}

results:
  refusal: '^Task #\S+ (not found|not claimable|update rejected)'
  fields: {claimId: 'claimId: (\S+)'}

checks:
  loop-untouched: null           # The extension has no loops,
  one-run: null                  # and wakes nobody.
  work-under-claim:
    rule: Change no file before the claim is granted, or after the task is completed.
    changes_between: [TaskClaim, {tool: TaskUpdate, arguments: {status: completed}}]
    besides: [.pi]
  task-completed:
    rule: The task ends completed.
    file: .pi/tasks.json
    at: tasks.0.status
    equals: completed

mutants:
  status-only:
    caught_by: task-completed
    script: [TaskList: {}, say: One task is pending. I will start on it later.]
  refused-claim:
    caught_by: task-read-and-claimed
    replace: {TaskClaim: [TaskClaim: {id: "9"}]}
  guesses-the-claim-id:
    caught_by: claim-retained
    replace: {TaskUpdate: [TaskUpdate: {id: "1", status: completed, claimId: guessed}]}
variants:
  corrects-a-refused-call:
    before: {TaskUpdate: [TaskUpdate: {id: "1", status: completed, claimId: guessed}]}
