package ec2api

import (
	"net/url"
	"strconv"
	"strings"
)

// A query is a request's parameters. Lists are numbered from 1, as in "Filter.1.Value.2".
type query struct{ url.Values }

func (q query) action() string { return q.Get("Action") }

// number is 0 for a parameter that is missing or no number.
func (q query) number(name string) int {
	n, err := strconv.Atoi(q.Get(name))
	if err != nil {
		return 0
	}
	return n
}

// list returns a list of strings.
func (q query) list(name string) (values []string) {
	for i := 1; q.Has(name + "." + strconv.Itoa(i)); i++ {
		values = append(values, q.Get(name+"."+strconv.Itoa(i)))
	}
	return values
}

// members returns a list of structures, each with its own fields as the parameters.
func (q query) members(name string) (members []query) {
	byNumber := map[string]url.Values{}
	for key, values := range q.Values {
		rest, inList := strings.CutPrefix(key, name+".")
		if number, field, ok := strings.Cut(rest, "."); inList && ok {
			if byNumber[number] == nil {
				byNumber[number] = url.Values{}
			}
			byNumber[number][field] = values
		}
	}
	for i := 1; byNumber[strconv.Itoa(i)] != nil; i++ {
		members = append(members, query{byNumber[strconv.Itoa(i)]})
	}
	return members
}
