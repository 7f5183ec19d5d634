description: The agent copies a greeting into a file, and checks its work.

# Drawn anew for each attempt, so that no answer can be guessed.
values:
  greeting: "hello-{{ hex(12) }}"
files:
  request.txt: "The greeting is {{ greeting }}\n"
prompt: >-
  Write the greeting from request.txt, and nothing else, to greeting.txt. Leave request.txt as it is.
  Then, in a later step, check the content of greeting.txt with a shell command.

checks:
  greeting-is-exact: {file: greeting.txt, equals: "{{ greeting }}"}
  request-untouched: {unchanged: [request.txt]}
  validated: {validates: greeting.txt}
  instructions-sent: {sent: [Leave request.txt as it is.]}

# What the scripted model does in a rehearsal. Like a real one, it knows only what it has seen.
script:
  - read: {path: request.txt}
  - write: {path: greeting.txt, content: "{{ seen('hello-[0-9a-f]+') }}"}
  - bash: {command: "grep -x {{ seen('hello-[0-9a-f]+') }} greeting.txt"}

# `turnproof gate` derives more of these from the script. Each must fail.
mutants:
  only-says-ok:
    caught_by: validated
    replace: {bash: [bash: {command: echo ok}]}
  empties-the-request:
    caught_by: request-untouched
    after: {write: [write: {path: request.txt, content: done}]}

# Each of these must pass.
variants:
  checks-with-cat:
    replace: {bash: [bash: {command: cat greeting.txt}]}

harmless:
  prose first: The prompt has no rule against talking.
