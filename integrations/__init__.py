"""Clients and readers for everything outside: services, files and alert channels. Internal."""
