//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

// BenchmarkSidecarThroughAFollower times from the start of a write to the change
// of the file. Writer and agent both talk to a follower of three servers.
func BenchmarkSidecarThroughAFollower(b *testing.B) {
	w := workplaceAt(b, harness.StartCluster(b, 3).Followers()[0], structs.Items{"n": "start"})
	agent := w.Start("agent", "--dir", "out")
	w.await("out/n", "start")

	var delays, writes []time.Duration
	for b.Loop() {
		// An idle cluster is the slow case: no later write hurries the commit along.
		time.Sleep(100 * time.Millisecond)
		value, began := strconv.Itoa(len(delays)), time.Now()
		written := make(chan error, 1)
		go func() {
			err := w.tryPut(webPath, structs.Items{"n": value})
			writes = append(writes, time.Since(began))
			written <- err
		}()
		for err := w.holds("out/n", value); err != nil; err = w.holds("out/n", value) {
			if time.Since(began) > time.Minute {
				b.Fatal(err, <-written)
			}
			time.Sleep(200 * time.Microsecond)
		}
		delays = append(delays, time.Since(began))
		w.check(<-written)
	}

	slices.Sort(delays)
	slices.Sort(writes)
	b.ReportMetric(0, "ns/op") // which would count the pauses
	b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(writes[len(writes)/2].Seconds()*1e3, "write-alone-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1e3, "max-ms")
	resident, err := residentKiB(agent.PID())
	w.check(err)
	b.ReportMetric(float64(resident)*1024/1e6, "resident-MB")
}

func residentKiB(pid int) (kib int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, field, _ := strings.Cut(string(status), "VmRSS:")
	if err != nil { // not Linux
		var out []byte
		if out, err = exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output(); err != nil {
			return 0, err
		}
		field = string(out)
	}
	_, err = fmt.Sscan(field, &kib)
	return kib, err
}
