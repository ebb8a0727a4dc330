"""The run as it is stored: its cube, table and item, and their destinations."""
