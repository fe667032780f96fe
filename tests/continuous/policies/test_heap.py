from hypothesis import given
from hypothesis import strategies as st

from manyarms.continuous.policies.zooming.heap import empty_heap


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(-3, 3)), min_size=20, max_size=80))
def test_top_is_the_first_item_of_highest_priority(changes):
    heap, plain = empty_heap(2), []
    for wanted, priority in changes:
        item = min(wanted, len(plain))
        if item == len(heap.items):
            heap = heap.grown()
        plain[item : item + 1] = [priority]
        heap.prioritize(item, priority)
        assert heap.top() == plain.index(max(plain))
