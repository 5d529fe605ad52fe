"""Commands that treat a string as bits."""
