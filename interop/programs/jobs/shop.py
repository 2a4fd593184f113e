"""The stock that the jobs' tools look at."""

ITEMS = ["apples", "bolts", "candles", "dice", "eggs", "forks"]


def count(item: str) -> str:
    """Tells how many of an item are in stock.

    Args:
        item: The item's name.
    """
    return f"{len(item) * 11} {item} in stock"
