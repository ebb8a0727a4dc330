"""Made from a finished run: the report, pictures, summaries and the export."""
