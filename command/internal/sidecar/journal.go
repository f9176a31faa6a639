package sidecar

import (
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
)

// reminderInterval is how often trouble that lasts is logged again.
const reminderInterval = time.Minute

// A journal logs trouble when it begins and ends, and now and then in between.
type journal struct {
	logger hclog.Logger

	outageLogged   time.Time // zero while there is no outage
	failures       []string
	failuresLogged time.Time
}

func (j *journal) note(o outcome, now time.Time) {
	j.noteOutage(o, now)

	if now.Sub(j.failuresLogged) >= reminderInterval && len(o.failures) > 0 {
		j.failures, j.failuresLogged = nil, now
	}
	var failures []string
	for _, err := range o.failures {
		failures = append(failures, err.Error())
		if !slices.Contains(j.failures, err.Error()) {
			j.logger.Error("cannot deliver everything; what failed keeps its last good value, if any", withStaleness(o, now, "error", err)...)
		}
	}
	if len(failures) == 0 && len(j.failures) > 0 {
		if o.waiting || o.outage != nil {
			return // it is too early to tell
		}
		j.logger.Info("everything is delivered again")
	}
	j.failures = failures
}

func (j *journal) noteOutage(o outcome, now time.Time) {
	switch {
	case o.outage == nil && !j.outageLogged.IsZero():
		j.logger.Info("the servers answer again")
		j.outageLogged = time.Time{}
	case o.outage != nil && now.Sub(j.outageLogged) >= reminderInterval:
		message := "the servers are unavailable; using stale values and retrying"
		if o.staleSince.IsZero() {
			message = "the servers are unavailable; retrying"
		}
		j.logger.Warn(message, withStaleness(o, now, "error", o.outage)...)
		j.outageLogged = now
	}
}

func withStaleness(o outcome, now time.Time, args ...any) []any {
	if o.staleSince.IsZero() {
		return args
	}
	return append(args, "stale_for", now.Sub(o.staleSince).Round(time.Second).String())
}
