"""The passes that solve the tables and fit the gains."""
