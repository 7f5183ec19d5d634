"""The bad habits that an `avoids` check looks for. Text tells them, so they are signs and not proofs."""
