"""Classic rule induction (VC-DomLEM), with the same results as ruleLearn."""
