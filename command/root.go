package command

import "github.com/spf13/cobra"

func (c *cli) rootCommand() *cobra.Command {
	root := group("coffer", "A secrets server that gives each workload exactly its own secrets",
		c.aclCommand(),
		c.agentCommand(),
		c.applyCommand(),
		c.auditCommand(),
		c.certCommand(),
		c.deliveryCommand(),
		c.destroyCommand(),
		c.issuerCommand(),
		c.jobCommand(),
		c.migrateCommand(),
		c.namespaceCommand(),
		c.operatorCommand(),
		c.packCommand(),
		c.planCommand(),
		c.runCommand(),
		c.varCommand(),
		c.serverCommand(),
		c.signerCommand(),
		c.statusCommand(),
		c.versionCommand(),
		c.whoamiCommand(),
		c.workloadCommand(),
	)
	root.Example = `  coffer server                     start a server on this machine
  coffer var put app/db password    store a secret, typed without echo
  coffer var get app/db             read it back`
	root.Version = buildVersion()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(c.Stdin)
	root.SetOut(c.Stdout)
	root.SetErr(c.Stderr)
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(flagError)
	c.connection.addFlags(root)
	return root
}
