"""The kinds of program that gridlib runs, and how parameters reach each."""
