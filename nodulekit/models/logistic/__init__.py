"""Penalized logistic regression, the model with odds ratios and a nomogram."""
