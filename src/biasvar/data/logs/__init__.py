"""Training logs as frameworks and people write them, read into curves of losses.

file or folder (`files`) or object (`sources`) -> `Sheet` of cells -> chosen columns (`columns`)
-> losses (`losses`) -> runs, in epochs or steps (`runs`) -> `Log`
"""
