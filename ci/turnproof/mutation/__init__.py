"""`turnproof gate`: mutants of a scenario's script, and the gate that demands that its checks catch them."""
