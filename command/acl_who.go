package command

import (
	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
)

func (c *cli) aclWhoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "who --path PATH [--capability CAPABILITY]",
		Short: "List everyone who can read a path, or write it",
		Long: `List the tokens, workloads, jobs and issuers that have a capability on a path,
each with the rule that grants it. The variable need not exist.

Needs a management token.`,
		Example: `  coffer acl who --path app/db
  coffer acl who --path app/db --capability write`,
		Args: argCount(0, 0),
	}
	path := cmd.Flags().String("path", "", "`PATH` of the variable")
	capability := cmd.Flags().String("capability", "read", "`CAPABILITY`: list, read, write or destroy")
	completeFlag(cmd, "capability", "list", "read", "write", "destroy")
	_ = cmd.RegisterFlagCompletionFunc("path", c.completePath) // the flag exists
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		if trimPath(*path) == "" {
			return usageError(cmd, "--path is missing")
		}
		grantees, err := client.Grantees(cmd.Context(), trimPath(*path), *capability)
		if err != nil {
			return err
		}
		t := newTable("Nobody has that capability", "Kind", "Name", "ID", "Reason")
		for _, g := range grantees {
			t.add(string(g.Kind), g.Name, g.ID, g.Decision.Reason)
		}
		return out.print(grantees, t)
	})
	return cmd
}
