"""A study's data arranged for display: sorted and filtered lists, and what a small plot shows."""
