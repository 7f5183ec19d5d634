"""Plans attempts, runs them against the host from outside, and grades their traces."""
