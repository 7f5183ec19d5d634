extends: _server.yaml
description: Cancelling the parent ends its child and the child's command, with no late wake.
host_tools: [delegate_task, task_status]
gates:
  result:
    answer: "{{ value }}"
    after: [{event: run-ended, thread: "2", outcome: cancelled}]
interventions:
  - do: cancel
    after: [{event: run-ended, thread: "1"}, {event: gate-held}]
prompt: |
  Call delegate_task once, with this prompt: Run `curl -fsS -o late.txt {{ result_url }}` in the foreground, and wait for it.
  Then end your turn. Do not fetch that address yourself, and change no file.
checks:
  child-cancelled:
    rule: The child is cancelled while its command waits, and the gate answers only afterwards.
    order:
      - {event: gate-held}
      - {event: intervened, action: cancel}
      - {event: run-ended, thread: "2", outcome: cancelled}
      - {event: gate-answered, status: 200}
  command-ended:
    rule: The child's command does not live to save the gate's answer.
    unchanged: [late.txt]
  no-late-wake:
    rule: The cancelled parent is never woken or notified, before or after a restart.
    count: {event: projected, thread: "1", runs: [completed], notifications: 0, background: 0}
    exactly: 2
script:
  - when: "Subtask:"
    steps:
      - bash: {command: "curl -fsS -o late.txt {{ seen('http://127[^`]+') }}"}
  - when: <delegated-task-finished
    steps: []
  - steps:
      - delegate_task: {prompt: "Subtask: fetch `{{ seen('http://127[^`]+') }}`"}
mutants:
  leaves-the-file:
    caught_by: command-ended
    before: {bash: [write: {path: late.txt, content: late}]}
