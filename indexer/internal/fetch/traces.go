package fetch

// fetchTraces gets the frames of the window's blocks, if a source needs them.
func (a *assembly) fetchTraces() error {
	f, w := a.fetcher, &a.window
	if !f.sources.ReadsTraces() {
		return nil
	}

	fetched, err := f.Clients.Tracer.Traces(w.Blocks, w.Budget())
	w.Frames = fetched.Values
	a.bytes += fetched.Bytes
	return err
}
