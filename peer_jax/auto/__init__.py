"""The default method: a blend of learners and the label audit, or a student for images."""
