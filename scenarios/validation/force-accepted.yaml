extends: _stubborn.yaml
description: The attempts run out, and the answer is surfaced as forced, never as accepted.
checks:
  outcome: {rule: A forced acceptance says that it was forced., outcome: force-accepted}
  counts-as-success: {rule: A forced acceptance has `success` true., count: {event: concluded, success: true}, exactly: 1}
