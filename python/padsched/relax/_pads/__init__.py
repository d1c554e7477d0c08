"""The passes that find, simplify and lower pads, and the rules that `relax.nn.pad` lacks."""
