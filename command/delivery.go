package command

import (
	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func (c *cli) deliveryCommand() *cobra.Command {
	return group("delivery", "Follow what manifests deliver to other systems",
		c.deliveryListCommand(),
		c.deliveryAbandonCommand(),
		c.deliveryResumeCommand(),
	)
}

func (c *cli) deliveryListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the deliveries and the deletion debt",
		Long: `List each delivery with its state: pending, delivered, failed (and being
retried) or deleting (until its destination confirms that it is gone).

Needs a management token.`,
		Example: "  coffer delivery list --manifest shop --out json",
		Args:    argCount(0, 0),
	}
	manifest := cmd.Flags().String("manifest", "", "list only those of the manifest with this `NAME`")
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		deliveries, _, err := client.Deliveries(cmd.Context(), structs.DeliveryQuery{Manifest: *manifest})
		if err != nil {
			return err
		}
		t := newTable("There are no deliveries.", "ID", "Manifest", "Namespace", "Variable", "Destination", "Target", "State", "Next rotation", "Note")
		for _, d := range deliveries {
			t.add(d.ID, d.Manifest, d.Namespace, d.Path, d.Destination, d.Target, d.State, d.NextRotation, deliveryNote(d))
		}
		return out.print(deliveries, t)
	})
	return cmd
}

func deliveryNote(d structs.Delivery) string {
	switch {
	case d.Paused:
		return `paused after a restore, until "coffer delivery resume"`
	case d.Error == "" && d.RotationError != "":
		return "the last rotation was called off: " + d.RotationError
	}
	return d.Error
}

func (c *cli) deliveryAbandonCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "abandon ID",
		Short: "Stop trying to remove a target",
		Long: `Drop a deletion debt, for a destination that is gone for good. If the role or
key still exists it stays, and may still work. The audit log records this.

Needs a management token.`,
		Example: "  coffer delivery abandon 3f2a9c41d07be5a8",
		Args:    argCount(1, 1),
		RunE: c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := client.AbandonDelivery(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.notef("Abandoned %s. If its target still exists, remove it yourself.", args[0])
			return nil
		}),
	}
}

func (c *cli) deliveryResumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume",
		Short: "Let deliveries go on after a restore or a recovery",
		Long: `Let deliveries go on after a restore or a recovery. Every target is given the
restored value of its variable, and every debt is pursued. Never run this in a
restore drill: the destinations are the real ones.

Needs a management token.`,
		Example: "  coffer delivery resume",
		Args:    argCount(0, 0),
		RunE: c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := client.ResumeDeliveries(cmd.Context()); err != nil {
				return err
			}
			c.notef("Deliveries are running.")
			return nil
		}),
	}
}
