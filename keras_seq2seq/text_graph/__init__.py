"""The steps of `text/` as integer operations, which every export traces. A module here follows
the one of its name there.
"""
