"""Tables as people save them, and the rules that all readers share: see docs/files.md.

A reader makes a `Report`, gets a `Table` from `files.read_table`, asks that for numbers, times and
text, has it `account` for the columns left over, and ends with `Report.tell`.
"""
