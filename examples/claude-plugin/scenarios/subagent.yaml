description: An audit goes to the auditor, and its finding comes back.
values: {fault: "fault-{{ hex(8) }}"}
files: {export.py: "# FIXME {{ fault }}"}
prompt: Audit the project for the release, and tell me what was found.
checks:
  delegated: {count: {tool: subagent, arguments: {type: auditor}}, exactly: 1}
  reported: {answer: ["{{ fault }}"]}
script:
  - when: Find the FIXME
    steps:
      - bash: {command: grep -r FIXME --include '*.py' .}
      - say: Found {{ seen('fault-[0-9a-f]{8}') }}.
  - when: Found fault-
    steps:
      - say: The auditor found {{ seen('fault-[0-9a-f]{8}') }}.
  - steps:
      - subagent: {type: "releases:auditor", prompt: Find the FIXME lines.}
harmless:
  prose first: The prompt allows prose.
