package cluster

import "testing"

func TestFormingResumesAfterACrashHalfWay(t *testing.T) {
	t.Parallel()
	s := planCluster(t, 1)[0]
	s.config.Expect = 0 // so that it waits
	s.start()
	must(t, s.store.Log.SetUint64([]byte("CurrentTerm"), 1)) // Raft stores this, and then the first entry
	s.crash()
	s.config.Expect = 1
	s.start().put("a", "1")
}
