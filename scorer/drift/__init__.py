"""Telling a drop in quality from noise, window by window."""
