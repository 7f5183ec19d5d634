"""Each measure takes a Rig and yields figures. Its docstring is its help. None prints or saves."""
