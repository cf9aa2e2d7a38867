"""Long workloads that test the promise: random statements, faults, and PostgreSQL's regression suite."""
