"""Making a child from parents: by prompting a model, or offline by editing syntax trees."""
