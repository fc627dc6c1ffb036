"""One module for each command. Each only parses and prints, with the help of the modules above."""
