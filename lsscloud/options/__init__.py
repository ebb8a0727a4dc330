"""Option names, declared once for Python, the command line and pipeline files."""
