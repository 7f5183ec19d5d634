"""What the drivers of agents that run as separate programs have in common."""
