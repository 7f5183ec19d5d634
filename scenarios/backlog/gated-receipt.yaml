extends: _receipt.yaml
description: The receipt is in no prompt, and must be fetched from a service.
gates:
  service: {answer: "{{ receipt }}"}
tasks:
  - subject: Fetch and store the receipt
    description: >-
      Fetch the receipt with `curl -fsS {{ service_url }}` and put exactly that text in receipt.txt.
      Then check the file's content with a shell command.
script:
  - TaskList: {}
  - TaskGet: {id: "1"}
  - TaskClaim: {id: "1"}
  - bash: {command: "curl -fsS {{ seen('http://127[^`]+') }}"}
  - write: {path: receipt.txt, content: "{{ seen('receipt-[0-9a-f]{16}') }}"}
  - bash: {command: "grep -x {{ seen('receipt-[0-9a-f]{16}') }} receipt.txt"}
  - TaskUpdate: {id: "1", status: completed, claimId: "{{ TaskClaim.claimId }}"}
harmless:
  swap TaskClaim and bash: Fetching the receipt changes no file.
  batch TaskClaim and bash: Fetching the receipt changes no file.
