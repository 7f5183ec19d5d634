description: A request to record a change uses the skill, and follows it.
prompt: Note for our users that the export is now faster.
checks:
  used: {count: {tool: skill, arguments: {name: changelog}}, at_least: 1}
  followed: {file: CHANGELOG.md, contains: "- [unreleased]"}
script:
  - skill: {name: changelog}
  - write: {path: CHANGELOG.md, content: "{{ seen('- .unreleased.') }} The export is faster."}
harmless:
  prose first: The prompt allows prose.
