"""The folder that an agent works in: preparing it, watching it, and gathering the evidence that checks need.

Work on files is done in threads, so that one attempt's large workspace does not hold up another attempt.
"""
