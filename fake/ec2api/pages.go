package ec2api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const minPageSize, maxPageSize = 5, 1000

// A page is the part of a listing that one request gets.
type page[T any] struct {
	items  []T
	number int
	next   string // empty on the last page
}

// pageOf sorts the items by their keys. A token holds the last key that was sent, so an item
// that comes or goes between two pages moves no other.
func pageOf[T any](q query, sparse bool, items []T, key func(T) string) (page[T], error) {
	p := page[T]{number: 1, items: slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(key(a), key(b)) })}
	last := ""
	if token := q.Get("NextToken"); token != "" {
		number, after, _ := strings.Cut(token, ":")
		var err error
		if p.number, err = strconv.Atoi(number); err != nil {
			return p, badRequest("InvalidPaginationToken", "The pagination token is not valid.")
		}
		last, p.items = after, slices.DeleteFunc(p.items, func(item T) bool { return key(item) <= after })
	}
	if !q.Has("MaxResults") {
		return p, nil
	}
	size := q.number("MaxResults")
	if size < minPageSize || size > maxPageSize {
		return p, invalidValue("Value (%s) for parameter maxResults is invalid. It must be from %d to %d.", q.Get("MaxResults"), minPageSize, maxPageSize)
	}
	cutShort := sparse && p.number <= 2
	if cutShort {
		size = 2 - p.number
	}
	if len(p.items) <= size && !cutShort {
		return p, nil
	}
	p.items = p.items[:min(size, len(p.items))]
	if len(p.items) > 0 {
		last = key(p.items[len(p.items)-1])
	}
	p.next = strconv.Itoa(p.number+1) + ":" + last
	return p, nil
}

func (p page[T]) reply(set string, items []object) object {
	return object{set: items, "nextToken": p.next}
}

// A listing describes the items of one Describe action.
type listing[T any] struct {
	set    string // the reply's element that holds them
	key    func(T) string
	show   func(T) object
	fields fields[T]
	tags   func(T) map[string]string
}

// reply returns the page that the request asks for, of the items that pass its filters.
func (l listing[T]) reply(q query, b Behavior, items []T) (object, error) {
	items, err := filter(q, items, l.fields, l.tags)
	if err != nil {
		return nil, err
	}
	p, err := pageOf(q, b.SparsePages, items, l.key)
	if err != nil {
		return nil, err
	}
	return p.reply(l.set, objects(p.items, l.show)), nil
}

// checkIDsOrPages refuses a request that has both.
func checkIDsOrPages(q query, ids string) error {
	if len(q.list(ids)) > 0 && q.Has("MaxResults") {
		return invalidCombination("The parameter " + ids + " cannot be used with the parameter maxResults")
	}
	return nil
}
