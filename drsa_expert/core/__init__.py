"""What all methods share: decision tables, dominance, approximations, rules and how they classify."""
