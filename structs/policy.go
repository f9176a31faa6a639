package structs

// AnonymousPolicy names the policy that serves requests without a token.
const AnonymousPolicy = "anonymous"

// Policy is a named set of access rules.
type Policy struct {
	Name        string
	Description string
	// Rules is HCL or JSON, kept as written. Listings omit it.
	Rules string `json:",omitempty"`
	// JobACL attaches the policy to workloads.
	JobACL *JobACL
	Revision
}

// JobACL selects workloads. Empty trailing fields match anything.
type JobACL struct {
	Namespace string
	JobID     string
	Group     string
	Task      string
}

// Validate reports every mistake in p but those in its rules, which package
// acl finds.
func (p Policy) Validate() error {
	var faults Faults
	faults.Add(ValidateName("policy", p.Name))
	faults.Add(validateLength("Description", p.Description, maxDescriptionLength))
	if p.JobACL != nil && *p.JobACL != (JobACL{}) {
		faults.Add(p.JobACL.validate())
	}
	return faults.Err()
}

func (j JobACL) validate() error {
	var faults Faults
	faults.Add(ValidateName("JobACL namespace", j.Namespace))
	if j.Group != "" && j.JobID == "" {
		faults.Addf("JobACL has a Group but no JobID")
	}
	if j.Task != "" && j.Group == "" {
		faults.Addf("JobACL has a Task but no Group")
	}
	faults.Add(validateLength("JobACL", j.JobID+j.Group+j.Task, MaxPathLength))
	return faults.Err()
}
