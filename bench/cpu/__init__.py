"""`race` times programs through a `server` for each library, and `builds` compilers."""
