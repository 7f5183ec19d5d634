extends: _delegated.yaml
description: The parent is held in a foreground command, so the result must be steered into that run.
needs: [steer]
gates:
  result:
    answer: "{{ value }}"
    after: [{event: gate-held, gate: hold}]
    or_after: [{event: run-ended, thread: "1"}]
  hold:
    answer: released
    after: [{event: delivery-changed, state: delivered}]
prompt: |
  Call delegate_task once, with this prompt: Run `curl -fsS {{ result_url }}` and reply with exactly what it prints.
  Then run `curl -fsS {{ hold_url }}` yourself, in the foreground, and wait for it.
  Do not fetch the first address yourself, and do not poll.
  When you are notified that the task has finished, call task_status once, and reply with the value that it holds.
checks:
  woken-once: null
  one-run:
    rule: The notification joins the run in progress, and starts no other.
    runs: 1
  delivered-while-held:
    rule: The result is delivered while the parent's foreground command is still running.
    order:
      - {event: gate-held, gate: hold}
      - {event: delivery-changed, state: delivered}
      - {event: gate-answered, gate: hold}
  survives-restart:
    rule: After a restart the acknowledgement is there, the run is completed, and nothing has started.
    count:
      {event: projected, restarted: true, thread: "1", runs: [completed], acknowledged: 1, notifications: 1, user_messages: 1, background: 0}
    exactly: 1
script:
  - when: <delegated-task-finished
    steps:
      - {task_status: {id: "{{ item }}"}, each: 'task-finished id=\\?"(\d+)'}
      - say: "{{ seen('value-[0-9a-f]{16}') }}"
  - when: "Subtask:"
    steps:
      - bash: {command: "curl -fsS {{ seen('http://127[^`]+') }}"}
      - say: "{{ seen('value-[0-9a-f]{16}') }}"
  - steps:
      - delegate_task: {prompt: "Subtask: fetch `{{ seen('http://127[^`]+/result/[^`]+') }}`"}
      - bash: {command: "curl -fsS {{ seen('http://127[^`]+/hold/[^`]+') }}"}
harmless:
  batch delegate_task and bash#2: The parent is held all the same.
