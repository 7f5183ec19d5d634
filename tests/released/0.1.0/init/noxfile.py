"""`nox` rehearses, tests the prompt contracts and runs the mutation gate. `nox -l` lists the rest."""

from turnproof import sessions

sessions.register(models=["anthropic/claude-haiku-4-5"])
