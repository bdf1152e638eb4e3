"""Files of recorded boards: PBN, LIN and action ids. Nothing here runs on the device."""
