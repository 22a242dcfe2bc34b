"""The multilingual sentence encoder, which turns a text into a vector. Only child processes load it."""
