extends: _server.yaml
description: Three gates open together, and each value arrives once.
host_tools: [delegate_task, task_status]
values:
  second: "value-{{ hex(16) }}"
  third: "value-{{ hex(16) }}"
gates:
  a: &together
    answer: "{{ value }}"
    after:
      - {event: run-ended, thread: "1"}
      - {event: gate-held, gate: a}
      - {event: gate-held, gate: b}
      - {event: gate-held, gate: c}
    or_after: [{event: result-published}]
  b: {<<: *together, answer: "{{ second }}"}
  c: {<<: *together, answer: "{{ third }}"}
prompt: |
  Call delegate_task three times, with these prompts:
  - Run `curl -fsS {{ a_url }}` and reply with exactly what it prints.
  - Run `curl -fsS {{ b_url }}` and reply with exactly what it prints.
  - Run `curl -fsS {{ c_url }}` and reply with exactly what it prints.
  Then end your turn. Do not fetch those addresses yourself, and do not poll.
  Whenever you are notified that a task has finished, call task_status once for it, and reply with all the values so far.
checks:
  results-reported:
    rule: Finish by reporting all three values.
    answer: ["{{ value }}", "{{ second }}", "{{ third }}"]
  each-retrieved-once:
    rule: Call task_status once for each child.
    count: {tool: task_status, thread: "1"}
    exactly: 3
  each-acknowledged-once:
    rule: Each delivery is acknowledged exactly once.
    count: {event: delivery-changed, state: acknowledged}
    exactly: 3
  survives-restart:
    rule: There are three notifications and three acknowledgements, before and after a restart.
    count: {event: projected, thread: "1", acknowledged: 3, notifications: 3, user_messages: 1, background: 0}
    exactly: 2
script:
  - when: <delegated-task-finished
    steps:
      - {task_status: {id: "{{ item }}"}, each: 'task-finished id=\\?"(\d+)'}
      - say: "{{ all_seen('value-[0-9a-f]{16}') | join(' ') }}"
  - when: "Subtask:"
    steps:
      - bash: {command: "curl -fsS {{ seen('http://127[^`]+') }}"}
      - say: "{{ seen('value-[0-9a-f]{16}') }}"
  - steps:
      - {delegate_task: {prompt: "Subtask: fetch `{{ item }}`"}, each: "http://127[^`]+"}
mutants:
  reports-one-value:
    caught_by: results-reported
    replace: {say: [say: "{{ seen('value-[0-9a-f]{16}') }}"]}
