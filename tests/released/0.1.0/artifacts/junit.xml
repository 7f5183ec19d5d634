<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="2" failures="1" errors="0" time="0.055">
  <testsuite errors="0" failures="1" name="turnproof" skipped="0" tests="2" time="0.055">
    <testcase name="scenarios/promises [builtin, scripted] #1 (rehearsal)" time="0.008000" classname="scenarios/promises">
      <failure type="contract" message="failed (contract), validationOutcome skipped, rehearsal: lists: This succeeds so many times. Seen: 0">lists: This succeeds so many times. (scenarios/promises.yaml:3)
  expected: at least 1 of bash
  seen:     0
calls:      (prose)
reached:    run 1 of thread 1 completed
evidence:   /tmp/released/state/turnproof/20270102T161356Z-38407393041e/0001-scenarios-promises-builtin-scripted-1</failure>
      <system-out>status: failed
validationOutcome: skipped
A rehearsal runs the scripted model, and says nothing about any real model.</system-out>
    </testcase>
    <testcase name="scenarios/writes [builtin, scripted] #1 (rehearsal)" time="0.047000" classname="scenarios/writes">
      <system-out>status: passed
validationOutcome: skipped
A rehearsal runs the scripted model, and says nothing about any real model.</system-out>
    </testcase>
  </testsuite>
</testsuites>