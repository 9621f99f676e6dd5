"""Trains the learned prior and exports its weights. Nothing in the app imports this package."""
