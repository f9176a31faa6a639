package usage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/cluster"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// gaps holds the latest gap for each reason. An earlier one adds nothing: whatever
// could be read during it, and has not changed, could be read during the latest.
type gaps map[string]*storepb.UsageGap

func (g gaps) add(reason structs.UsageGapReason, until int64, server string) {
	if known := g[string(reason)]; known == nil || until > known.Until {
		g[string(reason)] = &storepb.UsageGap{Until: until, Server: server}
	}
}

func (g gaps) addAll(others gaps) {
	for reason, gap := range others {
		g.add(structs.UsageGapReason(reason), gap.Until, gap.Server)
	}
}

// end returns the time from which the record is complete.
func (g gaps) end() (until int64) {
	for gap := range maps.Values(g) {
		until = max(until, gap.Until)
	}
	return until
}

// after returns the gaps that end after a time, latest first.
func (g gaps) after(since int64) []structs.UsageGap {
	found := []structs.UsageGap{}
	for reason, gap := range g {
		if gap.Until > since {
			found = append(found, structs.UsageGap{Reason: structs.UsageGapReason(reason), Until: timeOf(gap.Until), Server: gap.Server})
		}
	}
	slices.SortFunc(found, func(a, b structs.UsageGap) int {
		return cmp.Or(b.Until.Compare(a.Until), cmp.Compare(a.Reason, b.Reason))
	})
	return found
}

// unreported returns the gaps that this server knows of, and a current view lacks.
// The caller holds s.mu.
func (s *Service) unreported(view *state.View, now int64) gaps {
	found := maps.Clone(s.lost)
	if _, ok := state.Get[*storepb.UsageGap](view, string(structs.GapUntracked)); !ok {
		found.add(structs.GapUntracked, s.trackedSince(view, now), "")
	}
	run, ok := state.Get[*storepb.UsageRun](view, s.store.Node.ID())
	if !ok {
		return found
	}
	switch {
	case run.Value.BaseIndex != view.BaseIndex():
		found.add(structs.GapRestore, now, "")
	case !slices.Contains(s.completes, run.Value.StartTime):
		found.add(structs.GapCrash, s.startTime, run.Value.Server)
	}
	return found
}

// trackedSince returns when every server began to take marks, or 0 if they always have.
func (s *Service) trackedSince(view *state.View, now int64) int64 {
	if s.sawOldFormat || view.ClusterVersion() < trackingVersion {
		return now
	}
	for variable := range view.Histories() {
		if variable.ModifyTime < s.startTime || variable.IsLive() && variable.CreateTime < s.startTime {
			return s.startTime
		}
	}
	return 0
}

// orphanedRuns returns the runs of the servers that have left the cluster.
func orphanedRuns(records state.Reader, members []cluster.Member) (runs []state.Typed[*storepb.UsageRun]) {
	for run := range state.List[*storepb.UsageRun](records, "") {
		if !slices.ContainsFunc(members, func(m cluster.Member) bool { return m.ID == run.ID }) {
			runs = append(runs, run)
		}
	}
	return runs
}
