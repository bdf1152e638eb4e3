"""Tables as people save them. `layout` and `numerals` need no pandas, so an env may use them."""
