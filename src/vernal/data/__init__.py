"""The host side of data: reading and checking it. It knows no model. Internal."""
