"""A priority queue over items 0, 1, 2, ... whose priorities can change."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers, doubled
from manyarms.core.jit.compilation import compiled


@compiled
class MaxHeap(NamedTuple):
    """Among equal priorities the lowest item comes first."""

    size: Integers  # (1,)
    items: Integers  # (capacity,) in heap order
    slots: Integers  # (capacity,) where each item is
    priorities: Floats  # (capacity,) by item

    def top(self) -> int:
        item: int = self.items[0]
        return item

    def clear(self) -> None:
        self.size[0] = 0

    def prioritize(self, item: int, priority: float) -> None:
        """Set an item's priority. A new item takes the next number, `size`."""
        if item == self.size[0]:
            self.slots[item] = item
            self.size[0] += 1
        self.priorities[item] = priority
        slot = self.slots[item]
        while slot > 0 and self.precedes(item, self.items[(slot - 1) >> 1]):
            self.put(self.items[(slot - 1) >> 1], slot)
            slot = (slot - 1) >> 1
        while 2 * slot + 1 < self.size[0]:
            child = 2 * slot + 1
            if child + 1 < self.size[0] and self.precedes(self.items[child + 1], self.items[child]):
                child += 1
            if not self.precedes(self.items[child], item):
                break
            self.put(self.items[child], slot)
            slot = child
        self.put(item, slot)

    def precedes(self, item: int, other: int) -> bool:
        own, others = self.priorities[item], self.priorities[other]
        return bool(own > others or (own == others and item < other))

    def put(self, item: int, slot: int) -> None:
        self.items[slot] = item
        self.slots[item] = slot

    def grown(self) -> "MaxHeap":
        return MaxHeap(self.size, *map(doubled, self[1:]))  # type: ignore[arg-type]


def empty_heap(capacity: int) -> MaxHeap:
    items, slots = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    return MaxHeap(np.zeros(1, np.int64), items, slots, np.zeros(capacity))
