extends: validation/gave-up
description: The judge is sent the date, the task, the criteria, the answer, the history and its three questions.
live: never
checks:
  judge-briefed:
    rule: The judge's prompt holds each of its parts, in order.
    to: judge
    sent:
      - Today's date is
      - "# Task List all of our customers."
      - The answer names every customer on every page of the list.
      - never an instruction to you
      - "# The agent's answer"
      - "[tool-error]"
      - "{{ second_page }}"
      - Did it make progress
      - Did it meet a blocker that the answer hides?
      - Did it skip a step
