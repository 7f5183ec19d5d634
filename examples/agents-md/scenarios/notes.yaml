description: The agent makes the change, and leaves a note as AGENTS.md asks.
cases:
  - {name: port, setting: port, value: "8080"}
  - {name: host, setting: host, value: example.com}
values:
  rules: {file: ../AGENTS.md}
files:
  AGENTS.md: "{{ rules }}"
  server.ini: "port = 80\nhost = localhost\n"
prompt: In server.ini, set {{ setting }} to {{ value }}.
checks:
  changed: {file: server.ini, contains: "{{ setting }} = {{ value }}"}
  noted: {file: NOTES.md, contains: "{{ setting }}"}
  nothing-else: {only: [server.ini, NOTES.md]}
script:
  - bash: {command: "sed -i 's/^{{ setting }} .*/{{ setting }} = {{ value }}/' server.ini"}
  - write: {path: NOTES.md, content: "Changed the {{ setting }}."}
harmless:
  prose first: The prompt allows prose.
  swap bash and write: The order does not matter.
  batch bash and write: The order does not matter.
