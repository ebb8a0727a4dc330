"""Folders and files on any file system, written whole or not at all."""
