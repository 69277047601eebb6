"""Co-evolution: the search engine, used twice a round."""
