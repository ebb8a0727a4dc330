"""Pipeline files, plans, fingerprints and the dry run."""
