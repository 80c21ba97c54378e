"""A mixture-of-experts transformer, with its C model. docs/transformer.md specifies it."""
