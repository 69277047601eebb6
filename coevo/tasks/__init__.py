"""What a search is asked to do, the gates, and the measuring of a [task]'s candidates."""
