"""The symbol tables: contracts, facts and parameters as words and fields that can be compared."""
