package ec2

// maxLaunch is a tenth of the 1,000 instances that EC2 lets an account launch in a burst. That
// allowance refills at 2 a second, and a call that asks for more than is left gets nothing.
const maxLaunch = 100

// A launchSize is how many instances to ask for in a call.
//
// AWS does not promise a short launch at a quota. If it refused 100 where 60 fit, the 60 would
// never be used. So after such a refusal one instance is tried, and if that works, ever fewer.
type launchSize struct {
	most    int
	resume  int  // what to ask for if the single one works
	probed  bool // a single one has been tried
	partial bool // EC2 has given a short launch, so a refusal means that none fit
}

func newLaunchSize(c GroupConfig) launchSize {
	if c.launchesSingly() {
		return launchSize{most: 1}
	}
	return launchSize{most: maxLaunch}
}

func (s *launchSize) launched(got, asked int) {
	s.partial = s.partial || got < asked
	s.most, s.resume = max(s.most, s.resume), 0
}

// shrink takes in a quota's refusal, and reports whether a smaller launch is worth a try.
func (s *launchSize) shrink(refused int) bool {
	if refused == 1 || s.partial {
		return false
	}
	s.most = refused / 2
	if !s.probed {
		s.most, s.resume, s.probed = 1, s.most, true
	}
	return true
}
