"""Tools that test the web app from outside: a server launcher, a client and a mock of ZeroGPU."""
