"""The first conversation. Code asks the questions and makes the changes; a model only reads the answers."""
