"""`turnproof record`: from a passing attempt to a script in its scenario's file."""
