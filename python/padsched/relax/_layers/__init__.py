"""The layers around a pad that TVM's own lowering would make slow or wrong."""
