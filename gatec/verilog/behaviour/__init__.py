"""The interpreter that turns expressions, statements and always blocks into gates."""
