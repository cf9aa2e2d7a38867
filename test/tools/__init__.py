"""Programs built on the harness: the whole suite, the demo, and long runs made by hand."""
