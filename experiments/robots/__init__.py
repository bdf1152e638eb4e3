"""The robots: their physics against C MuJoCo's, and what is learnt on them."""
