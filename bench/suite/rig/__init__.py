"""The programs under test and their peers, each started on loopback and ended with its benchmark."""
