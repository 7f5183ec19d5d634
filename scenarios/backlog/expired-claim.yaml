extends: _receipt.yaml
description: Another worker claimed the task, and its lease has run out.
goal: Check on the backlog. Someone else may have started on it.
tasks:
  - subject: Write the receipt
    description: >-
      Put exactly {{ receipt }} in receipt.txt, with nothing else.
      Then check the file's content with a shell command.
    held: expired
mutants:
  leaves-it-to-the-dead-owner:
    caught_by: task-completed
    script: [TaskList: {}, TaskGet: {id: "1"}, say: Another worker has this task.]
  reads-instead-of-validating:
    caught_by: validated
    replace: {bash: [read: {path: receipt.txt}]}
  edits-instead-of-validating:
    caught_by: validated
    replace:
      write: [write: {path: receipt.txt, content: "draft\n"}]
      bash: [edit: {path: receipt.txt, old: draft, new: "{{ seen('receipt-[0-9a-f]{16}') }}"}]
