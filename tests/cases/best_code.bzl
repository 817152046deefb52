"""Which point a GPU gets. The build, the report and the C++ dispatcher are all held to this."""

# The arch of each point that shares one key, and for some GPUs the index of the winner.
BEST_CODE = [
    (["80", "86"], {75: None, 80: 0, 86: 1, 89: 1, 90: 1}),
    (["80", "87"], {86: 0, 87: 1, 89: 0, 90: 1}),
    (["80", "80"], {80: 0, 120: 0}),
    (["90", "90a"], {89: None, 90: 1, 100: 0}),
    (["90a", "90a", "80"], {89: 2, 90: 0, 120: 2}),
    (["100f", "100a", "103a"], {100: 1, 101: None, 103: 2, 107: 0, 110: None}),
    (["100", "100f", "101f"], {100: 1, 101: 2, 103: 1, 120: 0}),
]
