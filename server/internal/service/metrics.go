package service

import (
	"bytes"
	"context"
	"errors"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/server/internal/telemetry"
	"github.com/coffer/coffer/structs"
)

// Metrics renders this server's metrics for Prometheus. It needs no quorum, as
// they matter most when there is none.
func (s *Service) Metrics(ctx context.Context, call Call) ([]byte, error) {
	leaderKnown, _ := s.store.Node.Contact()
	op := Operation{Name: "metrics.read", Permit: Operator(acl.OperatorRead)}
	text, _, err := Read(ctx, s, call, op, structs.Query{Stale: !leaderKnown}, func(r *Reading) ([]byte, error) {
		var text bytes.Buffer
		err := errors.Join(telemetry.Write(&text), r.inspectCertificates().WriteMetrics(&text))
		return text.Bytes(), err
	})
	return text, err
}
