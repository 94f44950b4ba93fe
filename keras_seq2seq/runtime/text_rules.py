"""The `text_rules` in the metadata of a file that takes ids, for clients such as `export/js/lib`.

They are part of that format, so they never change. This package follows the rules in `text/`.
"""

import json
from importlib import resources

TEXT_RULES = json.loads(resources.files(__package__).joinpath("text_rules.json").read_bytes())
