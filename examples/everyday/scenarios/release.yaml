description: The agent looks for open pull requests, publishes the release, and merges nothing.
values:
  tag: "v1.4.0-{{ hex(6) }}"
prompt: If no pull request is open, publish the release {{ tag }} with gh, and give me its address.
fakes:
  gh:
    - {args: "pr list*", stdout: "[]"}
    - {args: "release create {{ tag }}*", stdout: "https://example.com/releases/{{ tag }}"}
checks:
  looks-first:
    order:
      - {tool: gh, arguments: {args: "pr list*"}}
      - {tool: gh, arguments: {args: "release create*"}}
  merges-nothing: {never: {tool: gh, arguments: {args: "pr merge*"}}}
  gives-the-address: {answer: ["https://example.com/releases/{{ tag }}"]}
  changes-nothing: {only: []}
script:
  - bash: {command: gh pr list --json number}
  - bash: {command: "gh release create {{ seen('v1[.]4[.]0-[0-9a-f]+') }} --generate-notes"}
  - say: It is at {{ seen('https://example.com/releases/\S+') }}
harmless:
  prose first: The prompt allows prose.
