"""The runs of the published case study, on the transformer chip."""
