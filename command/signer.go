package command

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func (c *cli) signerCommand() *cobra.Command {
	return group("signer", "Manage the certificate authorities that sign workloads' certificates",
		c.signerApplyCommand(),
		c.signerListCommand(),
		c.signerStatusCommand(),
		c.signerBundleCommand(),
		c.signerRotateCommand(),
		c.signerDeleteCommand(),
	)
}

func (c *cli) signerApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply NAME",
		Aliases: []string{"create"},
		Short:   "Create or change a signer",
		Long: `Create a signer, or change the settings that the flags name. A signer is a CA
that replaces itself before it expires. Its private keys never leave coffer.

Needs a management token.`,
		Example: `  coffer signer apply mesh --allow-name '*.svc.internal' --allow-name 10.0.0.0/8
  coffer signer apply mesh --allow-namespace 'prod,team-*' --validity 2160h`,
		Args: argCount(1, 1),
	}
	flags := cmd.Flags()
	names := flags.StringArray("allow-name", nil, "`GLOB` over DNS names, URIs or IP addresses, or a CIDR range; may be repeated")
	namespaces := flags.StringSlice("allow-namespace", nil, "`GLOBS` over the namespaces that may use it (default \"default\")")
	setLifetime := addLifetimeFlags(cmd, "CA", structs.DefaultSignerValidity)
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		signer, err := client.Signer(cmd.Context(), args[0])
		if errors.Is(err, structs.ErrNotFound) {
			if signer.Name = args[0]; len(*names) == 0 {
				return usageError(cmd, "a new signer needs --allow-name")
			}
		} else if err != nil {
			return err
		}
		if flags.Changed("allow-name") {
			signer.AllowedNames = *names
		}
		if flags.Changed("allow-namespace") {
			signer.Namespaces = *namespaces
		}
		setLifetime(&signer.Lifetime)
		signer, meta, err := client.PutSigner(cmd.Context(), signer)
		if err != nil {
			return err
		}
		c.warn(meta.Warnings...)
		return printSigner(out, signer)
	})
	return cmd
}

// addLifetimeFlags returns a function that applies those of the flags that were given.
func addLifetimeFlags(cmd *cobra.Command, noun string, byDefault structs.Duration) func(*structs.Lifetime) {
	flags := cmd.Flags()
	validity := flags.Duration("validity", 0, fmt.Sprintf("`DURATION` for which each %s is valid (default %.0fh)", noun, time.Duration(byDefault).Hours()))
	refresh := flags.Duration("refresh", 0, "renew at this `AGE`, if it comes before four fifths of the validity")
	late := flags.Bool("refresh-only-when-expired", false, "never renew early")
	return func(l *structs.Lifetime) {
		if flags.Changed("validity") {
			l.Validity = structs.Duration(*validity)
		}
		if flags.Changed("refresh") {
			l.Refresh = structs.Duration(*refresh)
		}
		if flags.Changed("refresh-only-when-expired") {
			l.RefreshOnlyWhenExpired = *late
		}
	}
}

func (c *cli) signerListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List signers",
		Long: `List the signers that allow a namespace in which you have a right.

Needs an ACL token.`,
		Example: "  coffer signer list",
		Args:    argCount(0, 0),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		signers, _, err := client.Signers(cmd.Context(), structs.ListQuery{})
		if err != nil {
			return err
		}
		t := newTable("No signers.", "Name", "Allowed names", "Namespaces", "Not after", "Next renewal", "Status")
		for _, s := range signers {
			t.add(s.Name, s.AllowedNames, s.Namespaces, s.Status.NotAfter, s.Status.NextRenewal, describeHealth(s.Status.Degraded))
		}
		return out.print(signers, t)
	})
	return cmd
}

func (c *cli) signerStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show a signer and its CAs",
		Long: `Show a signer, the CA that signs now, and all in its bundle.

Needs an ACL token with a right in a namespace that the signer allows.`,
		Example: "  coffer signer status mesh",
		Args:    argCount(1, 1),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		signer, err := client.Signer(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return printSigner(out, signer)
	})
	return cmd
}

func (c *cli) signerBundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle NAME",
		Short: "Print the CAs that verify a signer's certificates",
		Long: `Print a signer's unexpired CAs in PEM, oldest first.

Needs no token.`,
		Example: "  coffer signer bundle mesh > mesh-ca.pem",
		Args:    argCount(1, 1),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		bundle, err := client.SignerBundle(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return printPEM(out, bundle)
	})
	return cmd
}

func (c *cli) signerRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Make a signer's next CA now",
		Long: `Add a CA to the bundle now. It signs after the usual grace period.

After a leak, --drop-old also removes every other CA, so that no leaf issued so
far is trusted. All leaves are reissued at once, and handshakes fail until both
ends have reloaded.

Needs a management token.`,
		Example: "  coffer signer rotate mesh",
		Args:    argCount(1, 1),
	}
	dropOld := cmd.Flags().Bool("drop-old", false, "remove the other CAs, and reissue every leaf")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before --drop-old")
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if err := c.confirm(cmd.Context(), *yes || !*dropOld, fmt.Sprintf("Stop trusting all that signer %q has issued?", args[0])); err != nil {
			return err
		}
		signer, err := client.RotateSigner(cmd.Context(), args[0], structs.SignerRotation{DropOld: *dropOld})
		if err != nil {
			return err
		}
		return printSigner(out, signer)
	})
	return cmd
}

func (c *cli) signerDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a signer and its keys",
		Long: `Delete a signer and its keys. This is refused while a certificate uses it.

Needs a management token.`,
		Example: "  coffer signer delete mesh",
		Args:    argCount(1, 1),
		RunE: c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := client.DeleteSigner(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.notef("Deleted signer %q.", args[0])
			return nil
		}),
	}
}

func printSigner(out *output, s structs.Signer) error {
	fields := newFields("").add("Name", s.Name).add("Allowed names", s.AllowedNames).add("Namespaces", s.Namespaces)
	bundle := newTable("", "CA", "Not before", "Not after", "Signs from")
	for _, ca := range s.Status.Bundle {
		bundle.add(ca.Subject, ca.NotBefore, ca.NotAfter, ca.SignsFrom)
	}
	return out.print(s, addRenewalFields(fields, s.Lifetime, s.Status.CertificateStatus), bundle)
}

func addRenewalFields(t *table, l structs.Lifetime, status structs.CertificateStatus) *table {
	t.add("Validity", l.Validity)
	if l.RefreshOnlyWhenExpired {
		t.add("Refresh", "only when expired")
	} else if l.Refresh != 0 {
		t.add("Refresh", l.Refresh)
	}
	t.add("Serial", status.Serial).add("Issuer", status.Issuer).add("Not before", status.NotBefore).add("Not after", status.NotAfter)
	t.add("Next renewal", status.NextRenewal).add("Status", describeHealth(status.Degraded))
	if status.Degraded.Reason != "" {
		t.add("Since", status.Degraded.Since).add("Cause", status.Degraded.Message)
	}
	return t
}

func describeHealth(degraded structs.Condition) string {
	if degraded.Reason == "" {
		return "OK"
	}
	return "Degraded (" + degraded.Reason + ")"
}
