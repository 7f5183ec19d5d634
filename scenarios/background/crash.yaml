extends: _delegated.yaml
description: The server is killed between delivering the notification and storing its acknowledgement.
needs: [resume]
interventions:
  - do: kill-host
    hold: <delegated-task-finished
    after: [{event: delivery-changed, state: delivered}]
checks:
  woken-once: null
  recovered:
    rule: The kill falls after the delivery, and a recovery run then acknowledges it.
    order:
      - {event: delivery-changed, state: delivered}
      - {event: intervened, action: kill-host}
      - {event: run-started, thread: "1", trigger: recovery}
      - {event: delivery-changed, state: acknowledged}
  survives-restart:
    rule: After a second restart the acknowledgement is there, and nothing has started.
    count:
      {event: projected, restarted: true, thread: "1", runs: [completed, interrupted, completed], acknowledged: 1, notifications: 1, user_messages: 1, background: 0}
    exactly: 1
