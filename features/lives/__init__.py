"""What follows from the earlier cycles of a life: arrays in, arrays out.

Each step takes cycles in order, with a *slot* for each that says whose life it is (-1: nobody's), and a table
with a row of numbers for each slot, which it updates. A row of zeros is a life that has not begun. So no result
depends on a later cycle, nor on how the cycles were cut into pieces.
"""
