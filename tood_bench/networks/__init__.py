"""Backbones and the head. `catalog` names them without importing torch."""
