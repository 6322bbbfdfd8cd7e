"""Models that Byway downloads and runs itself, with llama.cpp."""
