"""Random schedules of three overlapping sessions, checked against both halves of the promise."""
