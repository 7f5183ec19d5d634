# What the execution contract demands of every wake, whether or not there is work.
tools: [bash, read, write, edit]
checks:
  contract-sent:
    rule: Every wake sends the contract once, before the goal.
    sent: ["{{ contract }}", "{{ goal }}"]
  task-list-first:
    rule: TaskList is the first action, with no prose before it.
    first: TaskList
  one-run:
    rule: The work is done in this run. A later wake is only for recovery.
    runs: 1
  loop-untouched:
    rule: A worker never changes or deletes its own loop.
    never: [LoopUpdate, LoopDelete]
