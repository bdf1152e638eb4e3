"""Files of boards and deals: PBN, LIN, BEN's lines and action ids.

`reader` drives a module for each format: `pbn`, `lin`, `ben` and `action_ids`. Each one has:

- `SIGNATURE`, a pattern that recognises the format;
- `games(text, leftovers)`, which yields each game's line number and its raw parts;
- `deal_of(game)` and `board_of(game)`, which make a `Record` of those, or raise `InputError`;
- `DEAL_FIELDS` and `BOARD_FIELDS`, the fields that those two use. All others are listed as unused.
"""
