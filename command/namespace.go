package command

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func (c *cli) namespaceCommand() *cobra.Command {
	return group("namespace", "Manage namespaces, with their history and quota settings",
		c.namespaceApplyCommand(),
		c.namespaceDeleteCommand(),
		c.namespaceListCommand(),
		c.namespaceShowCommand("inspect", "Print a namespace as JSON", formatJSON),
		c.namespaceShowCommand("status", "Show a namespace's settings and size", formatTable),
	)
}

func (c *cli) namespaceDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete an empty namespace",
		Long: `Delete a namespace that holds no variables. Those deleted in it with
"coffer var delete" can no longer be brought back.

Needs a management token.`,
		Example: "  coffer namespace delete staging",
		Args:    argCount(1, 1),
		RunE: c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := client.DeleteNamespace(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.notef("Deleted namespace %q.", args[0])
			return nil
		}),
	}
}

func (c *cli) namespaceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List namespaces",
		Long:    "List the namespaces in which the token has any right.",
		Example: "  coffer namespace list",
		Args:    argCount(0, 0),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		namespaces, _, err := client.Namespaces(cmd.Context(), structs.ListQuery{})
		if err != nil {
			return err
		}
		t := newTable("No namespaces that this token may see.", "Name", "Used", "Quota", "Description")
		for _, namespace := range namespaces {
			t.add(namespace.Name, formatSize(namespace.UsedBytes), describeQuota(namespace), namespace.Description)
		}
		return out.print(namespaces, t)
	})
	return cmd
}

func (c *cli) namespaceShowCommand(name, short, defaultFormat string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name + " NAME",
		Short:   short,
		Long:    short + ".\n\nNeeds any right in that namespace.",
		Example: "  coffer namespace " + name + " prod",
		Args:    argCount(1, 1),
	}
	out := c.addOutput(cmd)
	out.byDefault = defaultFormat
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		namespace, err := client.Namespace(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		fields := newFields("").
			add("Name", namespace.Name).
			add("Description", cmp.Or(namespace.Description, "-")).
			add("Versions kept", *cmp.Or(namespace.HistoryVersions, new(structs.DefaultHistoryVersions))).
			add("Used", formatSize(namespace.UsedBytes)).
			add("Quota", describeQuota(namespace))
		meta := newFields("Meta")
		for _, key := range slices.Sorted(maps.Keys(namespace.Meta)) {
			meta.add(key, namespace.Meta[key])
		}
		return out.print(namespace, fields, meta)
	})
	return cmd
}

func describeQuota(namespace structs.Namespace) string {
	if namespace.QuotaBytes == nil || *namespace.QuotaBytes == 0 {
		return "none"
	}
	return formatSize(*namespace.QuotaBytes)
}
