package structs

import "slices"

// CheckRequest asks for the enabled packs to be run over what is stored.
type CheckRequest struct {
	// Namespace is one namespace, or empty or [AllNamespaces] for all.
	Namespace string `json:",omitempty"`
	Prefix    string `json:",omitempty"`
	// NextToken continues from an earlier [CheckReport].
	NextToken string `json:",omitempty"`
}

// Validate reports every mistake in r.
func (r CheckRequest) Validate() error {
	var faults Faults
	if r.Namespace != "" && r.Namespace != AllNamespaces {
		faults.Add(ValidateName("namespace", r.Namespace))
	}
	faults.Add(validatePrefix(r.Prefix))
	return faults.Err()
}

// CheckReport is what a check found, or one page of it.
type CheckReport struct {
	// Variables is how many variables the packs covered.
	Variables  int
	Violations []Violation
	// Passes, NotApplicable and Failures count variables, or for a set policy
	// namespaces. A failure is a malfunction, which left its subject unchecked.
	Passes        []Tally
	NotApplicable []Tally
	Failures      []Tally
	// NextToken names the next page, if there is one.
	NextToken string `json:",omitempty"`
}

// PolicyRef names a policy of a pack, and the level in force.
type PolicyRef struct {
	Pack   string
	Policy string
	Level  Level
}

// Violation is a policy's objection to a stored variable.
type Violation struct {
	PolicyRef
	Namespace string
	Path      string
	// Item is empty if the variable as a whole is at fault.
	Item    string `json:",omitempty"`
	Message string
}

// Tally counts how often a policy gave one answer.
type Tally struct {
	PolicyRef
	Reason string `json:",omitempty"`
	Count  int
}

// Add extends r by the page that follows it.
func (r *CheckReport) Add(page CheckReport) {
	r.Variables += page.Variables
	r.Violations = append(r.Violations, page.Violations...)
	r.Passes = addTallies(r.Passes, page.Passes)
	r.NotApplicable = addTallies(r.NotApplicable, page.NotApplicable)
	r.Failures = addTallies(r.Failures, page.Failures)
	r.NextToken = page.NextToken
}

// maxReasons bounds the tallies of a policy that words each reason anew.
const maxReasons = 20

func addTallies(sum, more []Tally) []Tally {
	for _, tally := range more {
		same := func(t Tally) bool { return t.PolicyRef == tally.PolicyRef && t.Reason == tally.Reason }
		if !slices.ContainsFunc(sum, same) && countReasons(sum, tally.PolicyRef) >= maxReasons {
			tally.Reason = "other reasons"
		}
		if i := slices.IndexFunc(sum, same); i >= 0 {
			sum[i].Count += tally.Count
		} else {
			sum = append(sum, tally)
		}
	}
	return sum
}

func countReasons(tallies []Tally, policy PolicyRef) (n int) {
	for _, tally := range tallies {
		if tally.PolicyRef == policy {
			n++
		}
	}
	return n
}

// Passed reports whether every enforced policy ran and found no violation.
func (r *CheckReport) Passed() bool {
	return !slices.ContainsFunc(r.Violations, func(v Violation) bool { return v.Level.Enforced() }) &&
		!slices.ContainsFunc(r.Failures, func(t Tally) bool { return t.Level.Enforced() })
}
