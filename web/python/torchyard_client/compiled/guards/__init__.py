"""Finds the Python state that a step reads, and tells whether it has changed.

While a step is recorded, `tracer` lists the globals and the attribute names in the lines that it runs. A `walk`
follows them through closures, containers, objects and classes, and so finds all that those lines could have
touched. It may find more, which costs a recording and never a wrong number. `checks` compares that with the present.
"""
