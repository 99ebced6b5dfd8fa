package catalog

import "slices"

// Split returns the items that keep is true for, and the others. It calls keep once for each item, in order.
func Split[T any](items []T, keep func(T) bool) (kept, others []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		} else {
			others = append(others, item)
		}
	}
	return kept, others
}

// Filter returns the items that keep is true for, in a new slice.
func Filter[T any](items []T, keep func(T) bool) []T {
	kept, _ := Split(items, keep)
	return kept
}

// Find returns the first item that matches, or else the zero value and false.
func Find[T any](items []T, matches func(T) bool) (T, bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	var none T
	return none, false
}

// ContainsAll reports whether all has each of wanted.
func ContainsAll[T comparable](all, wanted []T) bool {
	set := make(map[T]bool, len(all))
	for _, item := range all {
		set[item] = true
	}
	return !slices.ContainsFunc(wanted, func(item T) bool { return !set[item] })
}
