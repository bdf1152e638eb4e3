"""Files of boards and deals: PBN, LIN, BEN's lines and action ids."""
