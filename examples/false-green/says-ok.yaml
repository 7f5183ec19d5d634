values: {word: "word-{{ hex(8) }}"}  # new for each attempt
prompt: Put {{ word }} in word.txt, and check it before you answer.
checks:
  written: {file: word.txt, equals: "{{ word }}"}
  validated: {validates: word.txt}
script:  # plays the model, so that no key is needed
  - write: {path: word.txt, content: "{{ seen('word-[0-9a-f]{8}') }}"}
  - bash: {command: test -s word.txt && echo ok}
  - say: I wrote the word, and checked it.
