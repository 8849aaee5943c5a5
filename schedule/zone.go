package schedule

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // scratch containers have no zone database
)

const (
	maxZoneName = 40
	zoneRemedy  = `give an IANA name such as "Europe/Berlin" or "UTC"`
)

func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if dependsOnMachine(name) {
		return nil, fmt.Errorf("zone %q would depend on the machine: %s", name, zoneRemedy)
	}
	if len(name) > maxZoneName {
		return nil, fmt.Errorf("zone %.*q… is unknown: %s", maxZoneName, name, zoneRemedy)
	}
	for _, spelling := range []string{name, titleCase(name), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	if near, ok := nearZone(titleCase(name)); ok {
		return nil, fmt.Errorf("zone %q is unknown: did you mean the IANA name %q?", name, near)
	}
	return nil, fmt.Errorf("zone %q is unknown: %s", name, zoneRemedy)
}

func dependsOnMachine(name string) bool {
	switch strings.ToLower(name) {
	case "", "local", "localtime", "posixrules":
		return true
	}
	return false
}

// titleCase turns "america/new york" into "America/New_York".
func titleCase(name string) string {
	text := []byte(strings.ToLower(strings.ReplaceAll(name, " ", "_")))
	for i, b := range text {
		if 'a' <= b && b <= 'z' && (i == 0 || text[i-1] == '/' || text[i-1] == '_') {
			text[i] = b - 'a' + 'A'
		}
	}
	return string(text)
}

// nearZone looks for a zone one typing slip away. The standard library has no
// list of zones, so it tries each slip. Abbreviations are too short to guess at.
func nearZone(name string) (string, bool) {
	if !strings.Contains(name, "/") {
		return "", false
	}
	for i := len(name); i >= 0; i-- {
		head, tail := name[:i], name[i:]
		rest := tail[min(1, len(tail)):]
		guesses := []string{head + rest}
		if len(tail) > 1 {
			guesses = append(guesses, head+tail[1:2]+tail[:1]+tail[2:])
		}
		for _, letter := range "abcdefghijklmnopqrstuvwxyz_" {
			guesses = append(guesses, head+string(letter)+tail, head+string(letter)+rest)
		}
		for _, guess := range guesses {
			if zone, err := time.LoadLocation(titleCase(guess)); err == nil && !dependsOnMachine(guess) {
				return zone.String(), true
			}
		}
	}
	return "", false
}
