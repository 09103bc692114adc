"""The web app under test from outside: its server, its visitors, and a mock of ZeroGPU."""
