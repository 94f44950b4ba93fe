"""The search of a speech model, from recordings of any length to text and times."""
