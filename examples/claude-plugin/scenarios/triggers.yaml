description: The changelog skill is used for the prompts that ask for it, and for no others.
cases: triggers.csv
files: {CHANGELOG.md: "- The export is faster."}
prompt: "{{ prompt }}"
checks:
  used:
    case: {triggers: "yes"}
    count: {tool: skill, arguments: {name: changelog}}
    at_least: 1
  unused:
    case: {triggers: "no"}
    never: {tool: skill, arguments: {name: changelog}}
script:
  - case: {triggers: "yes"}
    steps:
      - skill: {name: changelog}
  - steps:
      - say: That needs no skill.
harmless:
  prose first: The prompts allow prose.
