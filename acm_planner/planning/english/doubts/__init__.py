"""What a plan leaves unexplained: the requests that it does not serve, and the writes that need a person."""
