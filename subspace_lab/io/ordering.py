"""Natural order of names, in which part.2 comes before part.10."""

import re


def get_natural_sort_key(name: object) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", str(name))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], str(name)
