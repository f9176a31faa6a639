package server

import (
	"errors"
	"io"
	"os"

	"github.com/coffer/coffer/server/internal/cluster"
	"github.com/coffer/coffer/server/internal/datadir"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// Remains describes the data directory of a stopped server. Of several, the one
// with the highest Term, and then the highest Index, has the most recent data.
type Remains struct {
	NodeID    string
	ClusterID string
	// Term and Index are those of the last entry in its log.
	Term, Index uint64
	// Peers are the servers that it knew, with only ID, Name and Address set.
	Peers []structs.Peer
}

// Inspect describes the data directory of a stopped server.
func Inspect(dataDir string) (Remains, error) { return examine(dataDir, cluster.Inspect) }

// Recover makes the stopped server in dataDir a new cluster of one, with all
// that its log holds. It is for a cluster whose quorum will not come back.
func Recover(dataDir string) error {
	_, err := examine(dataDir, func(dataDir string) (cluster.Remains, error) {
		return cluster.Recover(dataDir, recoveredMachine{store.Machine{Store: state.New()}})
	})
	return err
}

// recoveredMachine notes in its snapshot that the state may be behind the world.
type recoveredMachine struct{ store.Machine }

func (m recoveredMachine) Snapshot() io.WriterTo { return m.Store.Snapshot().Recovered() }

func examine(dataDir string, open func(string) (cluster.Remains, error)) (Remains, error) {
	if _, err := os.Stat(dataDir); err != nil { // locking would create it
		return Remains{}, err
	}
	lock, err := datadir.Lock(dataDir)
	if err != nil {
		return Remains{}, err
	}
	found, err := open(dataDir)
	remains := Remains{NodeID: found.NodeID, ClusterID: found.ClusterID, Term: found.Term, Index: found.Index}
	for _, m := range found.Members {
		remains.Peers = append(remains.Peers, structs.Peer{ID: m.ID, Name: m.Name, Address: m.Address})
	}
	return remains, errors.Join(err, lock.Close())
}
