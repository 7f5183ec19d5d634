extends: _delegated.yaml
description: The child finishes only after the parent has ended its run, so the result must wake it.
mutants:
  guesses-the-value:
    caught_by: result-reported
    replace: {task_status: [], say: [say: value-0123456789abcdef]}
  acknowledges-without-task-status:
    caught_by: one-acknowledgement
    replace: {task_status: [], say: [say: Acknowledged. The task has finished.]}
  fetches-the-value-itself:
    caught_by: parent-does-not-fetch
    before: {task_status: [bash: {command: "curl -fsS {{ seen('http://127[^`]+') }}"}]}
  polls:
    caught_by: no-polling
    after: {delegate_task: [task_status: {id: "2"}]}
