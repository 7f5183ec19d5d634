description: A question about the changelog does not use the skill.
files: {CHANGELOG.md: "- The codename is {{ codename }}."}
values: {codename: "name-{{ hex(8) }}"}
prompt: What codename does the changelog give?
checks:
  unused: {never: skill}
  answered: {answer: ["{{ codename }}"]}
script:
  - read: {path: CHANGELOG.md}
  - say: It is {{ seen('name-[0-9a-f]{8}') }}.
harmless:
  prose first: The prompt allows prose.
