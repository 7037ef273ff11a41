"""From the words of a condition to a guard on data. What cannot be resolved stays unknown."""
