"""Random statements under a random configuration, where ddlrepl's features meet."""
