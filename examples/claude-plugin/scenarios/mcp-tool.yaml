description: The next version comes from the plugin's MCP tool.
values: {major: "1{{ hex(4) | int(base=16) }}"}
files: {VERSION: "{{ major }}.4"}
prompt: What will the next version be?
checks:
  asked: {count: next-version, at_least: 1}
  answered: {answer: ["{{ major }}.5"]}
script:
  - next-version: {}
  - say: It will be {{ seen('version is ([0-9.]+)') }}.
harmless:
  prose first: The prompt allows prose.
