"""The learners of plain and weighted pages. `drsa_expert.induction` is the way in."""
