"""The passes that solve a sequence model of users' histories: spec/histories.md."""
