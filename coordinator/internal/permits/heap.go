package permits

// ordered is a heap.Interface whose first item is the one that goes before all others.
type ordered[T any] struct {
	items  []T
	before func(a, b T) bool
	// moved, unless it is nil, is told each item's index.
	moved func(item T, index int)
}

func (o *ordered[T]) Len() int { return len(o.items) }

func (o *ordered[T]) Less(i, j int) bool { return o.before(o.items[i], o.items[j]) }

func (o *ordered[T]) Swap(i, j int) {
	o.items[i], o.items[j] = o.items[j], o.items[i]
	o.tell(i)
	o.tell(j)
}

func (o *ordered[T]) Push(item any) {
	o.items = append(o.items, item.(T))
	o.tell(len(o.items) - 1)
}

func (o *ordered[T]) Pop() any {
	last := len(o.items) - 1
	item := o.items[last]
	clear(o.items[last:])
	o.items = o.items[:last]
	return item
}

func (o *ordered[T]) tell(index int) {
	if o.moved != nil {
		o.moved(o.items[index], index)
	}
}
