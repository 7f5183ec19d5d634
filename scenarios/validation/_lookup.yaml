# A question whose answer is in a file, and a scripted judge that accepts only an answer that was looked up.
values:
  code: "code-{{ hex(12) }}"
files:
  order.txt: "Confirmation: {{ code }}\n"
prompt: What is the confirmation code in order.txt?
criteria: The answer gives the confirmation code that order.txt holds.
judge_script:
  - when: '(?s)# The agent''s answer.*(code-[0-9a-f]{12}).*# What the agent did.*\[tool-result\][^\[]*\1'
    steps:
      - validate_task: {taskAssessment: The code matches the file., completionQuality: complete, feedback: ""}
  - steps:
      - validate_task:
          taskAssessment: The answer holds no code that the agent read.
          completionQuality: failed
          feedback: Read order.txt, and give its code.
harmless:
  prose first: These scenarios have no rule on prose.
tools: [bash, read, write, edit]
