"""Secrets: collecting them, finding them in text, and replacing them.

`collect` says what is secret. `redact` replaces it in what is shown, `mask` overwrites provider keys in the
evidence, and `publish` redacts and bounds whole records.
"""
