"""Recordings to transcripts, and those to text, subtitles and JSON."""
