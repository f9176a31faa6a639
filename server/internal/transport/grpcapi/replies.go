package grpcapi

import (
	"context"
	"crypto/sha256"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/api/rpc"
	"github.com/coffer/coffer/server/internal/budget"
	"github.com/coffer/coffer/server/internal/feature/variables"
	"github.com/coffer/coffer/structs"
)

const (
	// maxPageSize leaves room for a cursor within the 4 MiB that a stock client takes.
	maxPageSize = 4<<20 - 1<<10
	// maxPageEntries is more than fit in maxPageSize.
	maxPageEntries = maxPageSize / 32
)

// pageOf returns the entries that fit in one reply.
func pageOf(entries []structs.VariableMetadata, meta structs.QueryMeta) *rpc.ListResponse {
	page, size := &rpc.ListResponse{NextToken: meta.NextToken, Index: meta.Index}, 0
	for _, entry := range entries {
		converted := fromMetadata(entry)
		if size += protowire.SizeTag(1) + protowire.SizeBytes(proto.Size(converted)); size > maxPageSize {
			page.NextToken = variables.Cursor(entry)
			break
		}
		page.Variables = append(page.Variables, converted)
	}
	return page
}

// encoded is a message that is sent as it is, and may be sent to many.
type encoded []byte

func (c boundedCodec) Marshal(message any) (mem.BufferSlice, error) {
	switch message := message.(type) {
	case encoded:
		return mem.BufferSlice{mem.SliceBuffer(message)}, nil
	case *outgoing:
		return mem.BufferSlice{mem.NewBuffer(new(message.data), message)}, nil
	}
	return c.CodecV2.Marshal(message)
}

// announcement identifies a message to watchers.
type announcement struct {
	variable [sha256.Size]byte
	index    uint64
}

// announce sends a variable to a watcher. All watchers of a large one share one message.
func (v *variablesServer) announce(stream rpc.Variables_WatchServer, found variables.Variable, index uint64) error {
	message, err := v.encodeAnnouncement(found, index)
	if err != nil {
		return err
	}
	return stream.SendMsg(message)
}

func (v *variablesServer) encodeAnnouncement(found variables.Variable, index uint64) (encoded, error) {
	encode := func() ([]byte, error) {
		variable, err := fromVariable(found)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(&rpc.WatchResponse{Index: index, Variable: variable})
	}
	if len(found.Content) < budget.Large {
		return encode()
	}
	hash := sha256.New()
	if err := found.Digest(hash); err != nil {
		return nil, err
	}
	return v.announcements.Get(announcement{[sha256.Size]byte(hash.Sum(nil)), index}, encode)
}

// sentKey is the context key of [request.Call.Sent].
type sentKey struct{}

// holdUntilSent keeps a large reply's room in the budget until the client has
// taken it. A call's own context ends as soon as gRPC has queued the reply.
func holdUntilSent(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	sent, release := context.WithCancel(context.Background())
	defer func() {
		if _, held := reply.(*outgoing); !held {
			release()
		}
	}()
	reply, err = handle(context.WithValue(ctx, sentKey{}, sent), req)
	message, ok := reply.(proto.Message)
	if err != nil || !ok {
		return reply, err
	}
	data, err := proto.Marshal(message)
	if err != nil || len(data) < budget.Large {
		return encoded(data), err
	}
	// gRPC does not free what was queued on a connection that broke.
	runtime.AddCleanup(&data[0], func(release context.CancelFunc) { release() }, release)
	return &outgoing{data, release}, nil
}

// outgoing is an encoded reply. It acts as the pool of its own buffer, in order to
// learn when gRPC has written it.
type outgoing struct {
	data    []byte
	release context.CancelFunc
}

func (o *outgoing) Get(size int) *[]byte { return new(make([]byte, size)) }
func (o *outgoing) Put(*[]byte)          { o.release() }
