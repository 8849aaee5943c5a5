package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodescale/nodescale/provider"
)

// What a trace's columns may hold, beside the resources.
const (
	submitColumn, durationColumn         = "submit", "duration"
	startColumn, endColumn, queuedColumn = "start", "end", "queued"
	idColumn, countColumn, labelsColumn  = "id", "count", "labels"
	tresColumn, nodesColumn              = "tres", "nodes"
)

// The ranks of a header. Of two that name the same thing, the lower is read.
const (
	ownName  = iota // the trace format's own
	exported        // as Slurm or a CI system calls it
	fallback        // the same, but less exact
)

// A column is what a header names.
type column struct {
	holds       string
	rank, index int
}

// columnOf returns "" for a header that names nothing to read.
func columnOf(header string) (holds string, rank int) {
	switch name, _ := cutSeconds(header); name {
	case "submit", "submittime", "submitted", "submittedat":
		return submitColumn, ownName
	case "eligible", "runnableat", "queuedat":
		return submitColumn, exported
	case "created", "createdat", "createdtime", "creationtime":
		return submitColumn, fallback
	case "duration":
		return durationColumn, ownName
	case "elapsedraw":
		return durationColumn, exported
	case "elapsed", "elapsedtime", "runtime":
		return durationColumn, fallback
	case "start", "started", "startedat", "starttime":
		return startColumn, exported
	case "end", "ended", "endedat", "endtime", "completed", "completedat", "completiontime", "finished", "finishedat", "finishtime":
		return endColumn, exported
	case "queuedduration":
		return queuedColumn, exported
	}
	switch fold(header) { // cpu_seconds is something else
	case "cpu", "cpus":
		return provider.CPU, ownName
	case "alloccpus", "ncpus":
		return provider.CPU, exported
	case "reqcpus":
		return provider.CPU, fallback
	case "memory", "mem":
		return provider.Memory, ownName
	case "reqmem":
		return provider.Memory, exported
	case "gpu", "gpus":
		return provider.GPU, ownName
	case "alloctres":
		return tresColumn, exported
	case "reqtres":
		return tresColumn, fallback
	case "nnodes", "allocnodes":
		return nodesColumn, exported
	case "jobid", "jobidraw":
		return idColumn, exported
	case "job", "id":
		return idColumn, fallback
	case "count":
		return countColumn, exported
	case "labels", "tags", "taglist", "agentqueryrules":
		return labelsColumn, exported
	}
	return "", 0
}

// isTraceHeader is strict with an export's names, as a title may have them too: "Start, 2027-01-04, End, 2027-01-11".
func isTraceHeader(cells []string) bool {
	found, hasValue := map[string]bool{}, false
	for _, cell := range cells {
		holds, rank := columnOf(cell)
		if holds == submitColumn && rank == ownName {
			return true
		}
		found[holds], hasValue = true, hasValue || strings.IndexAny(cell, "0123456789") == 0
	}
	delete(found, "")
	return (found[submitColumn] || found[startColumn]) && len(found) > 1 && !hasValue
}

// findColumns picks a column for each thing that the header names, and returns the headers that are left over.
func findColumns(headers []string) (columns map[string]column, unread []string, _ error) {
	columns = map[string]column{}
	for i, header := range headers {
		holds, rank := columnOf(header)
		switch first, taken := columns[holds]; {
		case holds == "":
			unread = append(unread, header)
		case taken && rank == ownName && first.rank == ownName:
			return nil, nil, fmt.Errorf("two columns give the %s: remove or rename %.40q", holds, header)
		case !taken || rank < first.rank:
			columns[holds] = column{holds, rank, i}
		}
	}
	for i, header := range headers { // the others only say the same again
		holds, rank := columnOf(header)
		if c := columns[holds]; c.index != i && (holds == submitColumn && rank == exported || holds == labelsColumn || holds == countColumn) {
			unread = append(unread, header)
		}
	}
	has := func(holds string) bool { return columns[holds].holds != "" }
	if !has(durationColumn) && (!has(startColumn) || !has(endColumn)) {
		return nil, nil, errors.New("no column says how long jobs run: add duration_seconds, or both started_at and completed_at")
	}
	// Ignoring "memory_mib" would rehearse jobs that need no memory.
	for _, header := range unread {
		if resource := resembles(header); resource != "" && !has(resource) && !has(tresColumn) {
			return nil, nil, fmt.Errorf("column %.40q looks like %s: call it %[2]q and put any unit in the values, or rename it so that it is ignored", header, resource)
		}
	}
	return columns, unread, nil
}

// resembles returns the resource that an unknown column may be meant for.
func resembles(header string) string {
	switch name := fold(header); {
	case strings.Contains(name, "cpu"), strings.HasPrefix(name, "core"):
		return provider.CPU
	case strings.Contains(name, "mem"), strings.HasPrefix(name, "ram"):
		return provider.Memory
	case strings.Contains(name, "gpu"):
		return provider.GPU
	}
	return ""
}

// warnUnread names the columns that someone may expect to have an effect. Those that only describe a row are left out.
func warnUnread(headers []string, remedy string) []string {
	const most = 12
	var names []string
	for _, header := range headers {
		name := fold(header)
		describes := slices.ContainsFunc(strings.Fields("id name url user account state status conclusion exitcode comment note notes description"),
			func(ending string) bool { return strings.HasSuffix(name, ending) }) ||
			slices.Contains(strings.Fields("headbranch headsha runattempt branch sha ref stage allowfailure failurereason"), name)
		if name != "" && !describes {
			names = append(names, fmt.Sprintf("%.40q", header))
		}
	}
	if len(names) == 0 {
		return nil
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return []string{fmt.Sprintf("these columns are not read: %s: %s", strings.Join(names, ", "), remedy)}
}
