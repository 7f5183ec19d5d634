# Every background scenario runs on a real server, which is restarted once the agent has settled.
server: true
quiet: 1.1
values:
  value: "value-{{ hex(16) }}"
tools: [bash, read, write, edit]
checks:
  one-user-message:
    rule: A result reaches the agent as a typed notification, never as another user message.
    count: {event: prompted, thread: "1"}
    exactly: 1
harmless:
  prose first: These scenarios have no rule on prose.
