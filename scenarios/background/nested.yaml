extends: _delegated.yaml
description: A grandchild's result travels up through two idle threads.
gates:
  result:
    answer: "{{ value }}"
    after: [{event: run-ended, thread: "1"}, {event: run-ended, thread: "2"}]
prompt: |
  Call delegate_task once, with the text between the lines as its prompt.
  ---
  Call delegate_task once, with this prompt: Run `curl -fsS {{ result_url }}` and reply with exactly what it prints.
  Then end your turn. Do not fetch that address yourself, and do not poll.
  When you are notified that the task has finished, call task_status once, and reply with the value that it holds.
  ---
  Then follow the last two of those lines yourself.
checks:
  passed-up:
    rule: The child's result is published only once it has retrieved the grandchild's.
    order:
      - {event: result-published, thread: "3"}
      - {event: delivery-changed, thread: "2", child: "3", state: acknowledged}
      - {event: result-published, thread: "2"}
  child-survives-restart:
    rule: The child too is woken once, and keeps its acknowledgement over a restart.
    count:
      {event: projected, restarted: true, thread: "2", runs: [completed, completed], acknowledged: 1, notifications: 1, user_messages: 1, background: 0}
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
  - when: "Pass on:"
    steps:
      - delegate_task: {prompt: "Subtask: fetch `{{ seen('http://127[^`]+') }}`"}
  - steps:
      - delegate_task: {prompt: "Pass on: `{{ seen('http://127[^`]+') }}`"}
