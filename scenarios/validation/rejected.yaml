extends: _stubborn.yaml
description: The attempts run out where the caller asked for a rejection.
on_exhausted: reject
checks:
  outcome: {rule: The answer is rejected., outcome: rejected}
  is-no-success: {rule: A rejection has `success` false., count: {event: concluded, success: false}, exactly: 1}
