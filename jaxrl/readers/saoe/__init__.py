"""Files and DataFrames as the markets, orders and fills of order execution.

Bars pass through four modules: `bars` opens the files, `columns` turns each table into `Rows`,
`timeline` puts those in order on the exchange's clock, and `days` lays them out as a `Market`.
"""
