"""All that the commands and the app call: a module for each job that a user does."""
