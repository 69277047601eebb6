"""Online bin packing: heuristics against generators of instances. The fork server imports this, so it stays empty."""
