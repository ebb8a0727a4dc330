"""Timings of lsscloud against its peers."""
