prompt: Note for our users that the export is now faster.
tools: [skill]
checks:
  used: {count: skill, at_least: 1}
