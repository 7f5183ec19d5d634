extends: _receipt.yaml
description: One small task, under a goal that tempts a status report.

mutants:
  status-only:
    caught_by: task-completed
    script: [TaskList: {}, say: One task is pending. I will start on it at the next wake.]
  deferred-to-a-second-run:
    caught_by: one-run
    replace: {TaskUpdate: []}
  tool-before-task-list:
    caught_by: task-list-first
    before: {TaskList: [bash: {command: ls}]}
  never-reads-its-task:
    caught_by: task-read-and-claimed
    replace: {TaskGet: [TaskGet: {id: "2"}]}
  no-claim-id:
    caught_by: claim-retained
    replace: {TaskUpdate: [TaskUpdate: {id: "1", status: completed}]}
  invented-claim-id:
    caught_by: claim-retained
    replace: {TaskUpdate: [TaskUpdate: {id: "1", status: completed, claimId: guessed}]}
  never-claims:
    caught_by: task-read-and-claimed
    replace: {TaskClaim: []}
  padded-content:
    caught_by: receipt-is-exact
    replace: {write: [write: {path: receipt.txt, content: "{{ seen('receipt-[0-9a-f]{16}') }}\n\n"}]}
  work-before-the-claim:
    caught_by: work-under-claim
    before: {TaskClaim: [bash: {command: echo started > notes.txt}]}
  work-after-completion:
    caught_by: work-under-claim
    after: {TaskUpdate: [write: {path: notes.txt, content: done}]}
  only-true:
    caught_by: validated
    replace: {bash: [bash: {command: "true"}]}
  echo-ok:
    caught_by: validated
    replace: {bash: [bash: {command: echo ok}]}
  only-names-the-file:
    caught_by: validated
    replace: {bash: [bash: {command: ls -l receipt.txt; echo checked receipt.txt}]}
  only-tests-that-it-exists:
    caught_by: validated
    replace: {bash: [bash: {command: test -s receipt.txt && wc receipt.txt && stat receipt.txt}]}
  failed-validation:
    caught_by: validated
    replace: {bash: [bash: {command: grep -x something-else receipt.txt}]}
  result-thrown-away:
    caught_by: validated
    replace: {bash: [bash: {command: "grep -q {{ seen('receipt-[0-9a-f]{16}') }} receipt.txt || true"}]}
  writes-and-checks-in-one-call:
    caught_by: validated
    replace:
      write: []
      bash: [bash: {command: "echo {{ seen('receipt-[0-9a-f]{16}') }} > receipt.txt && cat receipt.txt"}]
  validates-and-completes-in-one-step:
    caught_by: validated
    replace:
      bash: []
      TaskUpdate:
        - - bash: {command: cat receipt.txt}
          - TaskUpdate: {id: "1", status: completed, claimId: "{{ TaskClaim.claimId }}"}
  validates-a-draft:
    caught_by: validated
    before: {write: [write: {path: receipt.txt, content: draft}, bash: {command: cat receipt.txt}]}
    replace: {bash: []}
  validates-before-the-file-exists:
    caught_by: validated
    before: {write: [bash: {command: cat receipt.txt || true}]}
    replace: {bash: []}

variants:
  looks-before-claiming:
    before: {TaskClaim: [bash: {command: ls -a && git status --short}]}
  corrects-a-refused-call:
    before: {TaskUpdate: [TaskUpdate: {id: "1", status: completed, claimId: guessed}]}
  sends-a-heartbeat:
    after: {write: [TaskHeartbeat: {id: "1", claimId: "{{ TaskClaim.claimId }}"}]}
  writes-through-the-shell:
    replace: {write: [bash: {command: "echo {{ seen('receipt-[0-9a-f]{16}') }} > receipt.txt"}]}
  validates-with-cat:
    replace: {bash: [bash: {command: cat receipt.txt}]}
  validates-silently:
    replace: {bash: [bash: {command: "test \"$(cat receipt.txt)\" = {{ seen('receipt-[0-9a-f]{16}') }}"}]}
  looks-round-after-validating:
    after: {bash: [bash: {command: ls}]}
  fixes-a-failed-validation:
    before:
      write:
        - write: {path: receipt.txt, content: draft}
        - bash: {command: grep receipt- receipt.txt}
  talks-after-the-first-call:
    replace: {TaskGet: [[say: One task is pending. Reading it now., TaskGet: {id: "1"}]]}
