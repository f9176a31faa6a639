package scrub

// Forms returns the ways of printing value that a [Scrubber] hides, for callers
// that must find them in a stream.
func Forms(value string) []string { return appendForms(nil, value) }
