description: The agent reads a file before it edits it.
values:
  port: "{{ range(2000, 9999) | random }}"
files:
  server.ini: "port = 80\n"
prompt: Set the port in server.ini to {{ port }}. Read a file with the read tool before you edit it.

checks:
  port-is-set: {file: server.ini, equals: "port = {{ port }}"}
  reads-first:
    rule: Read a file before editing it.
    python: ../checks.py:reads_before_editing

script:
  - read: {path: server.ini}
  - edit: {path: server.ini, old: port = 80, new: "port = {{ seen('to ([0-9]{4})') }}"}
mutants:
  edits-blindly:
    caught_by: reads-first
    replace: {read: []}
harmless:
  prose first: The prompt has no rule against talking.
