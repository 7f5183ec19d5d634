"""The small agent that is part of turnproof, and runs in its process."""
