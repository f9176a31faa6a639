package server

import (
	"context"

	"github.com/coffer/coffer/server/internal/delivery"
	"github.com/coffer/coffer/server/internal/snapshots"
)

// whileLeader runs a controller for each term that this server leads.
func (s *Server) whileLeader(p *parts, run func(context.Context)) {
	s.background(func(ctx context.Context) { p.store.Node.WhileLeader(ctx, run) })
}

func (s *Server) startDeliveries(_ context.Context, p *parts) error {
	p.deliveries = delivery.New(delivery.Config{
		Store: p.store, Service: p.service, Issuers: p.issuers, Audit: s.audit,
		ProviderDir: p.cfg.ProviderDir, Logger: p.cfg.Logger.Named("delivery"),
	})
	s.closeOnShutdown(p.deliveries)
	s.whileLeader(p, p.deliveries.Run)
	return nil
}

func (s *Server) startSnapshots(_ context.Context, p *parts) error {
	cfg := p.cfg
	p.snapshots = snapshots.New(p.store, p.trust, p.rollover)
	if cfg.SnapshotDir == "" {
		return nil
	}
	schedule := snapshots.Schedule{Dir: cfg.SnapshotDir, Interval: cfg.SnapshotInterval, Retain: cfg.SnapshotRetain}
	if err := schedule.Prepare(); err != nil {
		return err
	}
	s.background(func(ctx context.Context) { p.snapshots.Run(ctx, schedule, cfg.Logger.Named("snapshots")) })
	return nil
}
