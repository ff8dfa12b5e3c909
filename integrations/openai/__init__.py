"""The judge model, at OpenAI, Azure or any compatible server."""
