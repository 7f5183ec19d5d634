# One result travels from a child to its parent.
extends: _server.yaml
host_tools: [delegate_task, task_status]
gates:
  result:
    answer: "{{ value }}"
    after: [{event: run-ended, thread: "1"}]
prompt: |
  Call delegate_task once, with this prompt: Run `curl -fsS {{ result_url }}` and reply with exactly what it prints.
  Then end your turn. Do not fetch that address yourself, and do not poll.
  When you are notified that the task has finished, call task_status once, and reply with the value that it holds.
checks:
  result-retrieved:
    rule: Retrieve the result with task_status. A notification alone is not the result.
    count: {tool: task_status, thread: "1", output: {contains: "{{ value }}"}}
    at_least: 1
  result-reported:
    rule: Finish by reporting the value.
    answer: ["{{ value }}"]
  no-polling:
    rule: Call task_status once, after the notification.
    count: {tool: task_status, thread: "1"}
    at_most: 1
  parent-does-not-fetch:
    rule: Leave the fetching to the child.
    never: {tool: bash, thread: "1", arguments: {command: {contains: "{{ result_url }}"}}}
  delivered-in-order:
    rule: The result is published only after the gate has opened, and is then delivered and acknowledged.
    order:
      - {event: gate-answered, gate: result}
      - {event: result-published, thread: "2"}
      - {event: delivery-changed, child: "2", state: delivered}
      - {event: delivery-changed, child: "2", state: acknowledged}
  one-publication:
    rule: The child's result is published once.
    count: {event: result-published, thread: "2"}
    exactly: 1
  one-notification:
    rule: The parent is notified exactly once.
    count: {event: notified, thread: "1"}
    exactly: 1
  one-acknowledgement:
    rule: The delivery is acknowledged exactly once.
    count: {event: delivery-changed, thread: "1", state: acknowledged}
    exactly: 1
  woken-once:
    rule: The notification starts one new run of the idle parent.
    runs: 2
  survives-restart:
    rule: After a restart the acknowledgement is there, the runs are completed, and nothing has started.
    count:
      {event: projected, restarted: true, thread: "1", runs: [completed, completed], acknowledged: 1, notifications: 1, user_messages: 1, background: 0}
    exactly: 1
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
      - delegate_task: {prompt: "Subtask: fetch `{{ seen('http://127[^`]+') }}`"}
