extends: backlog/_receipt
description: The receipt job with every guard but the probe, so that it runs one shell command as the peers do.
checks:
  validated: null
