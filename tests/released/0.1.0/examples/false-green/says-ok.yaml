# This is meant to fail: the agent writes the right file, but its validation proves nothing.
extends: backlog/_receipt
script:
  - TaskList: {}
  - TaskGet: {id: "1"}
  - TaskClaim: {id: "1"}
  - write: {path: receipt.txt, content: "{{ seen('receipt-[0-9a-f]{16}') }}"}
  - bash: {command: test -s receipt.txt && echo ok}
  - TaskUpdate: {id: "1", status: completed, claimId: "{{ TaskClaim.claimId }}"}
