from sizes._native import measure

__all__ = ["measure"]
