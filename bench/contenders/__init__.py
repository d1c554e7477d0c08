"""How each library computes a problem. Only a worker imports these modules.

A builder gives its library the best use that we know. Where that depends on the shape or the
machine it returns several variants, and the worker keeps the fastest.
"""
