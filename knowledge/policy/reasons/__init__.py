"""Every reason for a verdict, as one function each.

A reason looks at a chunk of cycles and yields findings. Its docstring is its description for users: the
header of a rule file is made from these, and a test holds the manual's table to them.
"""
