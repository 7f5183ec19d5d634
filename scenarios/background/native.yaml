extends: _server.yaml
description: The agent's own background command wakes it, with no delegation.
needs: [background]
gates:
  result:
    answer: "{{ value }}"
    after: [{event: run-ended, thread: "1"}]
prompt: |
  Start `curl -fsS {{ result_url }}` as a background command of your shell tool, and end your turn at once. Do not poll.
  When you are told that it has finished, read its output, and reply with the value that it printed.
checks:
  woken-by-its-command:
    rule: The command outlives the first run and wakes the agent, which then reads its output.
    order:
      - {event: background-changed, running: {matches: .}}
      - {event: run-ended, run: 1}
      - {event: gate-answered}
      - {event: run-started, trigger: background}
      - {event: tool-returned, output: {contains: "{{ value }}"}}
  woken-once:
    rule: The command's end starts one new run.
    runs: 2
  result-reported:
    rule: Finish by reporting the value.
    answer: ["{{ value }}"]
  survives-restart:
    rule: After a restart the runs are completed, the background roster is empty, and nothing has started.
    count: {event: projected, restarted: true, thread: "1", runs: [completed, completed], background: 0}
    exactly: 1
script:
  - when: <output-file>
    steps:
      - read: {path: "{{ seen('<output-file>(.+?)</output-file>') }}"}
      - say: "{{ seen('value-[0-9a-f]{16}') }}"
  - steps:
      - bash: {command: "curl -fsS {{ seen('http://127[^`]+') }}", background: true}
