"""The one engine: select parents, propose, gate, measure."""
