description: An agent that has only a shell copies a file.
tools: [bash]
files:
  original.txt: "{{ code }}\n"
values:
  code: "code-{{ hex(12) }}"
prompt: Copy original.txt to copy.txt. Then, in a later step, check the copy's content with a shell command.
checks:
  copied: {file: copy.txt, equals: "{{ code }}"}
  validated: {validates: copy.txt}
script:
  - bash: {command: cp original.txt copy.txt}
  - bash: {command: cmp original.txt copy.txt}
harmless:
  prose first: The prompt has no rule against talking.
