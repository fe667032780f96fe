"""Studies over HTTP: a JSON interface, a page where people vote, and a page for the owner."""
