package service

import (
	"context"

	"github.com/coffer/coffer/server/internal/certs"
	"github.com/coffer/coffer/structs"
)

// ReplaceAPIAuthority gives the servers with automatic TLS a new CA at once, and
// returns its certificate in PEM.
func (s *Service) ReplaceAPIAuthority(ctx context.Context, call Call) (certificate []byte, _ structs.WriteMeta, _ error) {
	meta, err := s.Write(ctx, call, Operation{Name: "ca.replace", Permit: Management}, func(w *Writing) error {
		if certs.APIAuthorityRecord(w) == nil {
			return invalid("there is no CA to replace: no server has run with --tls-auto")
		}
		ca, err := certs.ReplaceAPIAuthority(w.Tx, w.Now)
		if err == nil {
			certificate = ca.CertificatePEM()
		}
		return err
	})
	return certificate, meta, err
}
