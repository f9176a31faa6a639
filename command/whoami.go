package command

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func (c *cli) whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whoami",
		Short: "Show who the server takes you for",
		Long: `Show how the server resolves the token or JWT in use: its kind, its policies
and, for a workload, the paths that it may read. Needs no capability.`,
		Example: `  coffer whoami
  coffer whoami --token-file web.jwt`,
		Args: argCount(0, 0),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		self, err := client.Self(cmd.Context())
		if errors.Is(err, structs.ErrPermissionDenied) {
			return withHint(err, "The server does not accept this token: it is mistyped, revoked, expired or another cluster's.")
		} else if err != nil {
			return err
		}
		return out.print(self, identityTable(self))
	})
	return cmd
}

func identityTable(self structs.Identity) *table {
	t := newFields("").add("Kind", self.Kind)
	if self.AccessorID != "" {
		t.add("Accessor ID", self.AccessorID)
	}
	if self.Name != "" {
		t.add("Name", self.Name)
	}
	if workload := self.Workload; workload != nil {
		t.add("Issuer", workload.Issuer).add("Subject", workload.Subject)
		if workload.ID != "" {
			t.add("ID", workload.ID)
		}
		t.add("Namespace", workload.Namespace).add("Readable paths", self.Paths)
	}
	if self.Kind != string(structs.ManagementToken) {
		t.add("Policies", self.Policies)
	}
	return t.add("Expires", describeExpiry(self.ExpiresAt))
}
