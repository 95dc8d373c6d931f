"""The end of a connection that asks: it logs in, sends code, shows tables and pulls results."""
