"""Many cycles at once: from files to verdicts, on threads or on a cluster."""
