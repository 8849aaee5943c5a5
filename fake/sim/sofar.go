package sim

// SoFar returns the timeline of a run that is under way, and how many jobs it has killed. Call it only
// from the config's OnReport, as to give up on a policy that has already cost too much.
//
// Machines are billed, and waits are counted, up to now. A job that has yet to arrive or to start
// is there too, and ends as if it will wait no longer.
func (s *Sim) SoFar() (t Timeline, killed int) {
	if s.live == nil {
		return Timeline{}, 0
	}
	t = s.live.record(s.live.history())
	now, spans := s.clock.Now(), t.Jobs
	for _, w := range s.workloads {
		queued := make(map[*task]bool, len(w.queue))
		for _, job := range w.queue {
			queued[job] = true
		}
		for i, job := range w.all {
			if job.ends.IsZero() && job.queued.After(now) || queued[job] {
				spans[i].Wait += max(now.Sub(job.queued), 0)
				spans[i].End = job.submit + spans[i].Wait + job.duration
			}
		}
		spans, killed = spans[len(w.all):], killed+w.killed
	}
	return t, killed
}

// pool names the pool that the workload serves. It is empty before the first pass.
func (w *workload) pool() string {
	for name := range w.pools {
		return name
	}
	return ""
}
