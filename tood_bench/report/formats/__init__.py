"""Turns blocks into text, pictures and the page. Each format escapes names for itself."""
