"""A recipe and a table become a model."""
