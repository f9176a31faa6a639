package structs

import (
	"cmp"
	"time"
)

// DefaultSignerValidity is the life of each CA of a signer that states none.
const DefaultSignerValidity = Duration(365 * 24 * time.Hour)

// Signer is a certificate authority that replaces its own CA before it expires.
type Signer struct {
	Name string
	Lifetime
	// AllowedNames are globs over DNS names, URIs and IPv4 addresses, or CIDR
	// ranges. Each allows only names of its own kind, except for a lone "*".
	AllowedNames []string
	// Namespaces are globs. With none, only the default namespace is allowed.
	Namespaces []string
	// Status is set by the server.
	Status SignerStatus `json:",omitzero"`
	Revision
}

// SignerStatus describes the CA that signs now. Its NextRenewal is when another
// enters the bundle.
type SignerStatus struct {
	CertificateStatus
	// Bundle lists the unexpired CAs, oldest first.
	Bundle []Authority
}

// Authority is one CA in a signer's bundle.
type Authority struct {
	Subject             string
	NotBefore, NotAfter time.Time
	// SignsFrom ends its grace period. It is zero until every certificate's
	// variable has been given the CA.
	SignsFrom time.Time `json:",omitzero"`
}

// WithDefaults fills in what s leaves out.
func (s Signer) WithDefaults() Signer {
	s.Validity = cmp.Or(s.Validity, DefaultSignerValidity)
	if len(s.Namespaces) == 0 {
		s.Namespaces = []string{DefaultNamespace}
	}
	return s
}

// Validate reports the mistakes in s, other than in the form of an allowed name.
func (s Signer) Validate() error {
	s = s.WithDefaults()
	var faults Faults
	faults.Add(ValidateName("signer", s.Name))
	faults.Add(s.validate())
	faults.Add(validateNameCount("AllowedNames", s.AllowedNames))
	faults.Add(validateNameCount("Namespaces", s.Namespaces))
	for _, glob := range s.Namespaces[:min(len(s.Namespaces), maxCertificateNames)] {
		if !isNamespaceGlob(glob) {
			faults.Addf("Namespaces has %s, which no namespace can match", quoteName(glob))
		}
	}
	return faults.Err()
}

// SignerRotation holds the options of a signer's rotation.
type SignerRotation struct {
	// DropOld makes the new CA replace all others, so that every leaf is reissued.
	DropOld bool
}
