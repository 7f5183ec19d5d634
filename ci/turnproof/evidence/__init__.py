"""What an attempt leaves: the private evidence, and the redacted, bounded part that may be published.

It knows nothing of hosts, agents or models, nor of how a report looks.
"""
