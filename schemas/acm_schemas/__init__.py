"""The contract: documents, file reading, digests, expressions and checks."""
