"""Tables as people save them, read into a frame of numbers, dates and labels.

file -> grid of cells (`formats`) -> names (`header`) and rows of data (`margins`)
-> typed columns (`columns`) -> `Table`
"""

from biasvar.data.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
