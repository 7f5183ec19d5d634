"""A small agent in a process of its own, and the driver that lets turnproof test it."""
