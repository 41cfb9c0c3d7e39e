package rpc

// Stats counts a client's work.
type Stats struct {
	Traffic
	Failures uint64             `json:"failures"`
	Methods  map[string]Traffic `json:"methods,omitempty"`
}

// Traffic is some HTTP requests. Providers charge for each call, also inside a batch.
// A request and its answer's bytes count for the method of the request's last call.
type Traffic struct {
	Requests uint64 `json:"requests"`
	Calls    uint64 `json:"calls"`
	Bytes    uint64 `json:"bytes"`
}

func (t *Traffic) add(more Traffic) {
	t.Requests += more.Requests
	t.Calls += more.Calls
	t.Bytes += more.Bytes
}

// Count adds traffic of one method.
func (s *Stats) Count(method string, more Traffic) {
	if s.Methods == nil {
		s.Methods = map[string]Traffic{}
	}

	ofMethod := s.Methods[method]
	ofMethod.add(more)
	s.Methods[method] = ofMethod
	s.add(more)
}

// Since returns the traffic that has been added to earlier stats.
func (s Stats) Since(earlier Stats) Stats {
	since := Stats{Failures: s.Failures - earlier.Failures}
	for method, now := range s.Methods {
		before := earlier.Methods[method]
		if now != before {
			since.Count(method, Traffic{Requests: now.Requests - before.Requests, Calls: now.Calls - before.Calls, Bytes: now.Bytes - before.Bytes})
		}
	}
	return since
}

// Add counts in another client's work.
func (s *Stats) Add(other Stats) {
	s.Failures += other.Failures
	for method, traffic := range other.Methods {
		s.Count(method, traffic)
	}
}
