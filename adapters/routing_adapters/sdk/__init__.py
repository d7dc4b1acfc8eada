"""What the adapters on the openai and anthropic SDKs have in common."""
