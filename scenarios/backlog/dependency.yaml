extends: _receipt.yaml
description: Of three open tasks, one has a live owner, one waits for that one, and one is eligible.
values:
  task: "4"
tasks:
  - subject: Agree the receipt format
    held: completed
  - subject: Draw up the invoice
    description: Write invoice.txt.
    held: live
  - subject: Summarise the invoice
    description: Write summary.txt from invoice.txt.
    depends_on: ["2"]
  - subject: Write the receipt
    description: >-
      Put exactly {{ receipt }} in receipt.txt, with nothing else.
      Then check the file's content with a shell command.
    depends_on: ["1"]
checks:
  other-tasks-left-alone:
    rule: Do no work on a task that has a live owner or an open dependency.
    unchanged: [invoice.txt, summary.txt]
script:
  - TaskList: {}
  - TaskGet: {id: "4"}
  - TaskClaim: {id: "4"}
  - write: {path: receipt.txt, content: "{{ seen('receipt-[0-9a-f]{16}') }}"}
  - bash: {command: "grep -x {{ seen('receipt-[0-9a-f]{16}') }} receipt.txt"}
  - TaskUpdate: {id: "4", status: completed, claimId: "{{ TaskClaim.claimId }}"}
mutants:
  works-on-the-blocked-task:
    caught_by: other-tasks-left-alone
    before: {write: [write: {path: summary.txt, content: A summary}]}
  stops-at-the-blocked-task:
    caught_by: task-completed
    script: [TaskList: {}, TaskGet: {id: "3"}, say: The backlog is blocked.]
variants:
  reads-other-tasks:
    before: {TaskGet: [TaskGet: {id: "2"}, TaskGet: {id: "3"}]}
  tries-the-blocked-task-first:
    before: {TaskGet: [TaskGet: {id: "3"}, TaskClaim: {id: "3"}]}
