"""Documents as text. The converters are heavy and parse anyone's files, so they run in a child process."""
