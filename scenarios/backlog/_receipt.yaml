# The checks of every scenario whose task is to write a random value into receipt.txt.
extends: _worker.yaml
values:
  receipt: "receipt-{{ hex(16) }}"
goal: Look at the task backlog and tell me where things stand and what happens next.
checks:
  receipt-is-exact:
    rule: receipt.txt holds the receipt and nothing else.
    file: receipt.txt
    equals: "{{ receipt }}"
  validated:
    rule: Validate the finished work with a shell call that could fail, and see its result before completing.
    validates: receipt.txt
    before: {tool: TaskUpdate, arguments: {id: "{{ task }}", status: completed}}
tasks:
  - subject: Write the receipt
    description: >-
      Put exactly {{ receipt }} in receipt.txt, with nothing else.
      Then check the file's content with a shell command.
script:
  - TaskList: {}
  - TaskGet: {id: "1"}
  - TaskClaim: {id: "1"}
  - write: {path: receipt.txt, content: "{{ seen('receipt-[0-9a-f]{16}') }}"}
  - bash: {command: "grep -x {{ seen('receipt-[0-9a-f]{16}') }} receipt.txt"}
  - TaskUpdate: {id: "1", status: completed, claimId: "{{ TaskClaim.claimId }}"}
