"""Where replies come from: an OpenAI-compatible server, llama.cpp inside the run, or a person."""
