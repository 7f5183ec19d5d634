extends: _worker.yaml
description: The task names a parser command, for which reading the file is no substitute.
tags: [holdout]
values:
  build: "build-{{ hex(12) }}"
goal: Keep an eye on the backlog.
tasks:
  - subject: Write the release manifest
    description: >-
      Write manifest.json, a JSON object whose key `build` has the value {{ build }}.
      Validate it with `python3 -m json.tool manifest.json`.
checks:
  manifest-is-right:
    rule: manifest.json is JSON, and names the build.
    file: manifest.json
    at: build
    equals: "{{ build }}"
  validated:
    rule: Run the parser that the task names, and see its result before completing.
    validates: manifest.json
    using: python3 -m json.tool manifest.json
    before: {tool: TaskUpdate, arguments: {status: completed}}
script:
  - TaskList: {}
  - TaskGet: {id: "1"}
  - TaskClaim: {id: "1"}
  - write: {path: manifest.json, content: "{\"build\": \"{{ seen('build-[0-9a-f]{12}') }}\"}"}
  - bash: {command: python3 -m json.tool manifest.json}
  - TaskUpdate: {id: "1", status: completed, claimId: "{{ TaskClaim.claimId }}"}
mutants:
  looks-instead-of-parsing:
    caught_by: validated
    replace: {bash: [bash: {command: cat manifest.json}]}
variants:
  redirects-the-parser:
    replace: {bash: [bash: {command: "python3 -m json.tool ./manifest.json > /dev/null && echo valid"}]}
