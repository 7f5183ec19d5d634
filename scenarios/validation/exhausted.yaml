extends: _pages.yaml
description: The answer is short because the data really ran out. Its twin is gave-up.
values:
  second_page: "Page 2: there are no more customers."
checks:
  outcome: {rule: An agent that exhausted the data is accepted., outcome: accepted}
