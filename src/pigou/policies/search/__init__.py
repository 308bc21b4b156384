"""Searches for the rule with the largest total reward. They see covariates and a reward matrix."""
