"""Other tools that gridlib works with. Each is imported only when it is used."""
