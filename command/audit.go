package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/internal/auditfile"
	"github.com/coffer/coffer/internal/sealkey"
)

func (c *cli) auditCommand() *cobra.Command {
	return offline(group("audit", "Check audit files", c.auditVerifyCommand()))
}

func (c *cli) auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Check that no line of an audit file was edited or removed",
		Long: `Check the chain of keyed hashes through one server's audit files, given oldest
first, and name the first line at which it breaks.

Lines cut off the end leave no trace, so the last sequence number is printed:
compare it with one that you noted elsewhere.

Needs the seal key, from --seal-key-file or COFFER_SEAL_KEY, and no server.
After a rotation of the seal key, list the old and the new key in the file.`,
		Example: `  coffer audit verify --seal-key-file seal.key audit.log
  coffer audit verify --seal-key-file seal.key audit.log.2 audit.log.1 audit.log`,
		Args: argCount(1, unlimited),
	}
	keyFile := cmd.Flags().String("seal-key-file", "", "`FILE` with the seal key")
	out := c.addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		keys, err := c.sealKeysAtHand(cmd.Context(), *keyFile)
		if err != nil {
			return err
		} else if keys == nil {
			return usageError(cmd, "the seal key is needed: give --seal-key-file, or set COFFER_SEAL_KEY")
		}
		verifier := auditfile.NewVerifier(keys)
		for _, name := range names {
			if err := c.verifyAuditFile(cmd.Context(), verifier, name); err != nil {
				return err
			}
		}
		summary := verifier.Summary()
		t := newFields("The chain is intact.").
			add("Node", summary.Node).
			add("Records", summary.Records).
			add("First sequence number", summary.FirstSeq).
			add("Last sequence number", summary.LastSeq).
			add("Last record", summary.LastTime)
		if summary.Torn > 0 {
			t.add("Lines torn by a crash", summary.Torn)
		}
		return out.print(summary, t)
	}
	return offline(cmd)
}

func (c *cli) verifyAuditFile(ctx context.Context, verifier *auditfile.Verifier, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	size := int64(-1)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	bar := c.byteProgress("Verifying", size)
	defer endProgress(bar)
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	// The limit keeps a file that is still being written within the bar.
	var records io.Reader = file
	if size >= 0 {
		records = io.LimitReader(file, size)
	}
	if err := verifier.Verify(io.TeeReader(records, bar)); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", name, err), ctx.Err())
	}
	return nil
}

// sealKeysAtHand loads the keys in file, or else those in COFFER_SEAL_KEY. The
// set is nil if neither is given.
func (c *cli) sealKeysAtHand(ctx context.Context, file string) (keys *sealkey.Set, err error) {
	if file != "" {
		keys, err = sealkey.Load(ctx, sealkey.Source{File: file})
	} else if text := c.getenv("COFFER_SEAL_KEY"); text != "" {
		keys, err = sealkey.Load(ctx, sealkey.Source{Text: text})
	}
	return keys, err
}
