"""The part of padsched that works on a framework's graph. Nothing here is public.

It is a package of its own so that it loads without TVM's compiler, which takes seconds.
"""
