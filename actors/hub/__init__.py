"""The hub routes and supervises. It decides nothing about conversations."""
