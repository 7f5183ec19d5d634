extends: backlog/gated-receipt   # Its checks, its gate and its script.
description: The extension wakes a worker, which does the task in that one wake.

goal: null
prompt: /work                    # The extension does the rest.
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
  loop-untouched: null           # The extension has no loop tools.
  contract-sent:                 # Written out here, so that a line that the extension loses is missed.
    rule: Every wake sends each rule of the contract once.
    trigger: wake
    sent:
      - Call TaskList first, with no text before it.
      - Read a pending task with TaskGet, then claim it with TaskClaim.
      - Change files only once the claim is granted
      - with a shell command that would fail if it were wrong.
      - complete the task with TaskUpdate and your claimId.
      - A status report or a promise is not work.
  one-run:
    rule: The extension wakes the worker once, and the work is done in that wake.
    trigger: wake
    runs: 1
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
