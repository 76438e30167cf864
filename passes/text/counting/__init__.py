"""The passes that count: contexts, their followers, and Kneser-Ney smoothing."""
