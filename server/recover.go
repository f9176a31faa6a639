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

// Inspect describes the data directory of a stopped server.
func Inspect(dataDir string) (structs.Remains, error) { return examine(dataDir, cluster.Inspect) }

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

func examine(dataDir string, open func(string) (cluster.Remains, error)) (structs.Remains, error) {
	if _, err := os.Stat(dataDir); err != nil { // locking would create it
		return structs.Remains{}, err
	}
	lock, err := datadir.Lock(dataDir)
	if err != nil {
		return structs.Remains{}, err
	}
	found, err := open(dataDir)
	remains := structs.Remains{NodeID: found.NodeID, ClusterID: found.ClusterID, Term: found.Term, Index: found.Index}
	for _, m := range found.Members {
		remains.Peers = append(remains.Peers, structs.Peer{ID: m.ID, Name: m.Name, Address: m.Address})
	}
	return remains, errors.Join(err, lock.Close())
}
