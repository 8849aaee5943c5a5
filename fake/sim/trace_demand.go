package sim

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodescale/nodescale/internal/units"
	"github.com/nodescale/nodescale/provider"
)

// demand fills in what the row's job asks for, and how many such jobs it stands for. A job on
// several nodes becomes one for each, with an equal part.
func (p *traceParser) demand(job *Job) (err error) {
	tracked := provider.Resources{}
	if cell := p.cell(tresColumn); cell != "" {
		if tracked, err = trackedResources(cell); err != nil {
			return p.inColumn(tresColumn, err)
		}
	}
	nodes, err := p.amount(nodesColumn, tracked[nodesColumn], units.ParseCount)
	if err != nil {
		return err
	}
	nodes = max(nodes, 1)
	cpu, cpuErr := p.amount(provider.CPU, tracked[provider.CPU], units.ParseCores)
	gpu, gpuErr := p.amount(provider.GPU, tracked[provider.GPU], units.ParseCount)
	memory, memoryErr := p.amount(provider.Memory, tracked[provider.Memory], func(number string) (int64, error) {
		if p.columns[provider.Memory].rank == ownName {
			return units.ParseBytes(number)
		}
		bytes, err := requestedMemory(number, cpu, nodes)
		return cmp.Or(tracked[provider.Memory], bytes), err // what it got is better than what it asked for
	})
	count, countErr := p.amount(countColumn, 1, units.ParseCount)
	labels, labelsErr := parseLabels(p.cell(labelsColumn))
	if err := cmp.Or(cpuErr, memoryErr, gpuErr, countErr, p.inColumn(labelsColumn, labelsErr)); err != nil {
		return err
	}

	job.Resources, job.Labels = provider.Resources{}, labels
	need := func(name string, amount int64) {
		if amount > 0 {
			job.Resources[name] = (amount-1)/nodes + 1
		}
	}
	need(provider.CPU, cpu)
	need(provider.Memory, memory)
	need(provider.GPU, gpu)
	job.Count = int(min(min(count, maxJobs+1)*min(nodes, maxJobs+1), maxJobs+1))
	if p.total += job.Count; p.total > maxJobs {
		for _, holds := range [...]string{countColumn, nodesColumn, tresColumn} {
			if p.has(holds) {
				return p.inColumn(holds, fmt.Errorf("it makes more than %d jobs", maxJobs))
			}
		}
	}
	return nil
}

// amount returns otherwise for a cell that is empty, or a column that the trace lacks.
func (p *traceParser) amount(holds string, otherwise int64, parse func(string) (int64, error)) (amount int64, _ error) {
	cell := p.cell(holds)
	if cell == "" {
		return otherwise, nil
	}
	number, err := p.numbers.withPoint(cell, p.table.Delimiter)
	if err == nil {
		amount, err = parse(number)
	}
	return amount, p.inColumn(holds, err)
}

// parseLabels reads os=linux,arch=arm64, also as a JSON list. A word alone, as CI systems have them, is word=true.
func parseLabels(cell string) (labels map[string]string, _ error) {
	separators := ",;|"
	if strings.Count(cell, "=") > 1 && !strings.ContainsAny(cell, separators) {
		separators = " "
	}
	for item := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		key, value, found := strings.Cut(strings.Trim(strings.TrimSpace(item), `[]"' `), "=")
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); !found {
			value = "true"
		}
		if key == "" || key == "*" { // Buildkite's word for any agent
			continue
		}
		if first, twice := labels[key]; twice && first != value {
			return nil, fmt.Errorf("the label %.40q is given twice: keep one", key)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = value
	}
	return labels, nil
}
