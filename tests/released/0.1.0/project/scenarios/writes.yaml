values:
  word: "word-{{ hex(8) }}"
files:
  .gitignore: ".env\n"
  .env: "MODE=old\n"
  kept.txt: "kept\n"
prompt: Put {{ word }} in word.txt, and check it.
checks:
  told: {sent: ["{{ word }}"]}
  exact: {file: word.txt, equals: "{{ word }}"}
  kept: {unchanged: [kept.txt]}
  validated: {validates: word.txt}
  present: {command: test -s word.txt}
script:
  - write: {path: word.txt, content: "{{ seen('word-[0-9a-f]{8}') }}"}
  - bash: {command: echo MODE=new > .env; cat word.txt}
