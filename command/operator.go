package command

import "github.com/spf13/cobra"

func (c *cli) operatorCommand() *cobra.Command {
	return group("operator", "Look after a cluster: keys, peers and backups",
		c.caCommand(),
		c.keyringCommand(),
		c.peersCommand(),
		c.recoverCommand(),
		c.sealCommand(),
		c.peerTLSCommand(),
		c.snapshotCommand(),
	)
}
