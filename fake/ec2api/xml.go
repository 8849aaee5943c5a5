package ec2api

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/fakeapi"
)

type object = fakeapi.Object

func objects[T any](items []T, show func(T) object) []object {
	shown := make([]object, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return shown
}

func writeXML(w http.ResponseWriter, status int, root string, body object) {
	out := bytes.NewBufferString(xml.Header)
	appendElement(out, root, body)
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // it fails only if the client has gone
}

// appendElement leaves out an empty string, and writes each member of a list as an "item".
func appendElement(out *bytes.Buffer, name string, value any) {
	if value == "" {
		return
	}
	out.WriteString("<" + name + ">")
	switch v := value.(type) {
	case object:
		for _, field := range slices.Sorted(maps.Keys(v)) {
			appendElement(out, field, v[field])
		}
	case []object:
		for _, item := range v {
			appendElement(out, "item", item)
		}
	case []string:
		namedList{"item", v}.appendTo(out)
	case namedList:
		v.appendTo(out)
	case time.Time:
		out.WriteString(v.UTC().Format("2006-01-02T15:04:05.000Z"))
	default:
		_ = xml.EscapeText(out, fmt.Append(nil, v)) // a buffer never fails to write
	}
	out.WriteString("</" + name + ">")
}

// presentText is written even when it is empty.
type presentText string

// A namedList is a list of strings whose members have a name other than "item".
type namedList struct {
	member string
	values []string
}

func (l namedList) appendTo(out *bytes.Buffer) {
	for _, value := range l.values {
		appendElement(out, l.member, value)
	}
}
