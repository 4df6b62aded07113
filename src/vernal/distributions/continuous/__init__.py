"""Families on the real line or a part of it."""
