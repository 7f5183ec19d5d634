"""The wire dialects: pure functions between a conversation and each API's JSON. No I/O happens here."""
