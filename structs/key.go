package structs

import (
	"cmp"
	"fmt"
	"strings"
)

// MaxPathLength is the longest path of a variable, in characters.
const MaxPathLength = 512

// Key names a variable.
type Key struct {
	Namespace string
	Path      string
}

// String describes the key for people.
func (k Key) String() string { return fmt.Sprintf("%q in namespace %q", k.Path, k.Namespace) }

// Compare orders keys as listings do: by namespace, then path, bytewise.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Path, other.Path))
}

// Validate reports why a variable cannot be stored under k.
func (k Key) Validate() error {
	var faults Faults
	faults.Add(ValidateName("namespace", k.Namespace))
	faults.Add(ValidatePath(k.Path))
	return faults.Err()
}

// ValidatePath reports why path cannot hold a variable.
func ValidatePath(path string) error {
	if path == "" {
		return Errorf(ErrInvalid, "the path is empty")
	}
	if len(path) > MaxPathLength {
		return Errorf(ErrInvalid, "the path has %d characters; the limit is %d", len(path), MaxPathLength)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if fault := segmentFault(segment); fault != "" {
			return Errorf(ErrInvalid, "path %q %s", path, fault)
		}
	}
	if isReserved(path) {
		return Errorf(ErrInvalid, "path %q is reserved: under nomad/, only nomad/jobs, nomad/sentinel and nomad/job-templates/NAME can be written", path)
	}
	return nil
}

// IsSegment reports whether s is exactly one segment of a path.
func IsSegment(s string) bool { return len(s) <= MaxPathLength && segmentFault(s) == "" }

func segmentFault(segment string) string {
	switch segment {
	case "":
		return "has an empty segment: remove the leading, trailing or doubled slash"
	case ".", "..":
		return fmt.Sprintf("has the segment %q", segment)
	}
	for _, r := range segment {
		if !isNameRune(r) && r != '_' && r != '~' && r != '.' {
			return fmt.Sprintf("has the character %q: use letters, digits and - _ ~ . /", r)
		}
	}
	return ""
}

// isReserved reports whether path is in the part of nomad/ that Nomad keeps.
func isReserved(path string) bool {
	root, rest, _ := strings.Cut(path, "/")
	if root != "nomad" {
		return false
	}
	switch area, below, _ := strings.Cut(rest, "/"); area {
	case "jobs", "sentinel":
		return false
	case "job-templates":
		return below == "" || strings.Contains(below, "/")
	}
	return true
}
