"""Running a model in an installed llama.cpp."""
