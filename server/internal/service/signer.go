package service

import (
	"context"
	"fmt"
	"time"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/certs"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

type storedSigner = state.Typed[*storepb.Signer]

// ListSigners returns the signers that the caller may see.
func (s *Service) ListSigners(ctx context.Context, call Call, q structs.ListQuery) ([]structs.Signer, structs.QueryMeta, error) {
	return Read(ctx, s, call, Operation{Name: "signer.list", Permit: notWorkload}, q.Query, func(r *Reading) ([]structs.Signer, error) {
		in := r.inspectCertificates()
		return listRecords(ctx, r, q, func(stored storedSigner) (structs.Signer, bool) {
			return signerOf(in, stored), r.seesSigner(stored)
		})
	})
}

// ReadSigner returns one signer.
func (s *Service) ReadSigner(ctx context.Context, call Call, name string, q structs.Query) (structs.Signer, structs.QueryMeta, error) {
	return Read(ctx, s, call, Operation{Name: "signer.read", Target: name, Permit: notWorkload}, q, func(r *Reading) (structs.Signer, error) {
		stored, err := Find[*storepb.Signer](r, "signer", name)
		if err != nil {
			return structs.Signer{}, err
		}
		if !r.seesSigner(stored) {
			return structs.Signer{}, auth.Denied("this needs a right in a namespace that the signer allows")
		}
		return signerOf(r.inspectCertificates(), stored), nil
	})
}

func (r *Reading) seesSigner(stored storedSigner) bool {
	for namespace := range state.List[*storepb.Namespace](r, "") {
		if certs.AllowsNamespace(stored.Value.Namespaces, namespace.ID) && r.Caller.SeesNamespace(namespace.ID) {
			return true
		}
	}
	return r.Caller.AllowsOperator(acl.OperatorRead)
}

// inspectCertificates notes what every status depends on.
func (r *Reading) inspectCertificates() *certs.Inspector {
	Depends[*storepb.SignerBundle](r)
	Depends[*storepb.RotationFault](r)
	return certs.Inspect(r, time.Now())
}

// SignerBundle returns the PEM of a signer's unexpired CAs. They are no secret,
// so the caller's token is not looked at.
func (s *Service) SignerBundle(ctx context.Context, call Call, name string, q structs.Query) ([]byte, structs.QueryMeta, error) {
	call.Token = ""
	return Read(ctx, s, call, Operation{Name: "signer.bundle", Target: name, Permit: anyone}, q, func(r *Reading) ([]byte, error) {
		if _, err := Find[*storepb.SignerBundle](r, "signer", name); err != nil {
			return nil, err
		}
		return certs.BundlePEM(r, name, time.Now())
	})
}

// PutSigner creates or updates a signer. It warns of certificates that can no
// longer be renewed.
func (s *Service) PutSigner(ctx context.Context, call Call, signer structs.Signer) (structs.Signer, structs.WriteMeta, error) {
	return s.writeSigner(ctx, call, "signer.put", signer.Name, func(w *Writing) error { return certs.PutSigner(w.Tx, signer, w.Now) })
}

// RotateSigner adds a CA to a signer's bundle now. With dropOld, the others leave it.
func (s *Service) RotateSigner(ctx context.Context, call Call, name string, dropOld bool) (structs.Signer, structs.WriteMeta, error) {
	return s.writeSigner(ctx, call, "signer.rotate", name, func(w *Writing) error { return certs.RotateSigner(w.Tx, name, dropOld, w.Now) })
}

func (s *Service) writeSigner(ctx context.Context, call Call, operation, name string, build func(*Writing) error) (structs.Signer, structs.WriteMeta, error) {
	var tx *store.Tx
	meta, err := s.Write(ctx, call, Operation{Name: operation, Target: name, Permit: Management}, func(w *Writing) error {
		tx = w.Tx
		return build(w)
	})
	if err != nil {
		return structs.Signer{}, meta, err
	}
	in := certs.Inspect(tx, tx.Now)
	if orphans := in.Orphans(name); len(orphans) > 0 {
		meta.Warnings = append(meta.Warnings, fmt.Sprintf(
			"the signer does not allow %d of its certificates, such as %s: they will not be renewed", len(orphans), orphans[0]))
	}
	stored, _ := state.Get[*storepb.Signer](tx, name)
	return signerOf(in, stored), meta, nil
}

// DeleteSigner removes a signer that no certificate uses.
func (s *Service) DeleteSigner(ctx context.Context, call Call, name string) (structs.WriteMeta, error) {
	op := Operation{Name: "signer.delete", Target: name, Permit: Management}
	return s.Write(ctx, call, op, func(w *Writing) error { return certs.DeleteSigner(w.Tx, name) })
}

func signerOf(in *certs.Inspector, stored storedSigner) structs.Signer {
	signer := in.Signer(stored)
	signer.Revision = revisionOf(stored.Record)
	return signer
}
