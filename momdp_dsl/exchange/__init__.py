"""Models to and from tables, arrays and other tools' formats."""
