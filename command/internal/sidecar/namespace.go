package sidecar

import "github.com/coffer/coffer/internal/jwtpeek"

// defaultNamespace returns the namespace of a path that names none: the one
// that the user chose, or else the workload's own.
func (r *reader) defaultNamespace() (string, error) {
	ss := r.sources
	if token, err := ss.client.CurrentToken(); err == nil {
		_, isJWT := jwtpeek.Claims(token)
		ss.hasACLToken = !isJWT
	}
	if !ss.preferOwnNamespace || ss.hasACLToken {
		return ss.client.CurrentNamespace(), nil
	}
	s, err := r.read(namespaceKey)
	if err != nil {
		return "", err
	}
	return s.answer.Namespace, nil
}
