package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func (c *cli) certCommand() *cobra.Command {
	return group("cert", "Keep a valid certificate in a variable",
		c.certCreateCommand(),
		c.certListCommand(),
		c.certStatusCommand(),
		c.certRenewCommand(),
		c.certDeleteCommand(),
		c.certSyncCommand(),
	)
}

func (c *cli) certCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create PATH --signer SIGNER --name NAME",
		Short: "Declare a certificate, or change one",
		Long: `Declare a certificate, or change the settings that the flags name. From then on
the variable at PATH holds a valid tls.crt, its tls.key, and in ca.crt the
signer's bundle. No other variable may be at PATH.

Needs write on the path, and a namespace and names that the signer allows.`,
		Example: `  coffer cert create nomad/jobs/web --signer mesh --name web.svc.internal --usage peer
  coffer agent --token-file web.jwt --dir /run/web/tls`,
		Args: argCount(1, 1),
	}
	flags := cmd.Flags()
	signer := flags.String("signer", "", "`NAME` of the signer")
	names := flags.StringArray("name", nil, "DNS `NAME`, IP address or URI; may be repeated")
	usage := flags.String("usage", "", "`USAGE` of the leaf: server (the default), client, or peer for both")
	completeFlag(cmd, "usage", string(structs.UsageServer), string(structs.UsageClient), string(structs.UsagePeer))
	setLifetime := addLifetimeFlags(cmd, "leaf", structs.DefaultCertificateValidity)
	out := c.addOutput(cmd)
	cmd.RunE = c.onPaths(func(cmd *cobra.Command, client *api.Client, args []string) error {
		cert, err := client.Certificate(cmd.Context(), args[0])
		if errors.Is(err, structs.ErrNotFound) {
			if cert.Path = args[0]; *signer == "" || len(*names) == 0 {
				return usageError(cmd, "a new certificate needs --signer and --name")
			}
		} else if err != nil {
			return err
		}
		cert.Signer, cert.Usage = cmp.Or(*signer, cert.Signer), cmp.Or(structs.CertificateUsage(*usage), cert.Usage)
		if len(*names) > 0 {
			cert.Names = *names
		}
		setLifetime(&cert.Lifetime)
		if cert, err = client.PutCertificate(cmd.Context(), cert); err != nil {
			return err
		}
		return printCertificate(out, cert)
	})
	return cmd
}

func (c *cli) certListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [PREFIX]",
		Short: "List certificates",
		Long: `List the certificates in the namespace, or in all with --namespace '*'.

Shows those on whose path you have list, read or write.`,
		Example: "  coffer cert list --namespace '*'",
		Args:    argCount(0, 1),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.onPaths(func(cmd *cobra.Command, client *api.Client, args []string) error {
		certs, _, err := client.Certificates(cmd.Context(), structs.ListQuery{Prefix: strings.Join(args, "")})
		if err != nil {
			return err
		}
		t := newTable("No certificates.", "Namespace", "Path", "Signer", "Names", "Not after", "Next renewal", "Status")
		for _, cert := range certs {
			t.add(cert.Namespace, cert.Path, cert.Signer, cert.Names, cert.Status.NotAfter, cert.Status.NextRenewal, describeHealth(cert.Status.Degraded))
		}
		return out.print(certs, t)
	})
	return cmd
}

func (c *cli) certStatusCommand() *cobra.Command {
	return c.showingCertificate((*api.Client).Certificate, &cobra.Command{
		Use:   "status PATH",
		Short: "Show a certificate, and when it is renewed",
		Long: `Show a certificate's leaf, when it is renewed, and why not if that fails.

Needs list, read or write on the path.`,
		Example: "  coffer cert status nomad/jobs/web",
	})
}

func (c *cli) certRenewCommand() *cobra.Command {
	return c.showingCertificate((*api.Client).RenewCertificate, &cobra.Command{
		Use:   "renew PATH",
		Short: "Issue a new leaf and key now",
		Long: `Issue a new leaf and key now. The old leaf stays valid until it expires.

Needs write on the path.`,
		Example: "  coffer cert renew nomad/jobs/web",
	})
}

// showingCertificate makes cmd print what call returns for its argument.
func (c *cli) showingCertificate(call func(*api.Client, context.Context, string) (structs.Certificate, error), cmd *cobra.Command) *cobra.Command {
	out := c.addOutput(cmd)
	cmd.Args, cmd.ValidArgsFunction = argCount(1, 1), c.completeFirstPath
	cmd.RunE = c.onPaths(func(cmd *cobra.Command, client *api.Client, args []string) error {
		cert, err := call(client, cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return printCertificate(out, cert)
	})
	return cmd
}

func (c *cli) certDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete PATH",
		Short: "Delete a certificate and its variable",
		Long: `Delete a certificate, and purge its variable. Copies of the leaf stay valid until
it expires.

Needs write on the path.`,
		Example:           "  coffer cert delete nomad/jobs/web",
		Args:              argCount(1, 1),
		ValidArgsFunction: c.completeFirstPath,
		RunE: c.onPaths(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := client.DeleteCertificate(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.notef("Deleted certificate %q and its variable.", args[0])
			return nil
		}),
	}
}

func (c *cli) certSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Do now whatever is due, and report what fails",
		Long: `Run one pass over all signers and certificates, as the leader does by itself.
It exits with 1 if any of them fails, and neither sets nor clears a condition.

Needs a management token.`,
		Example: "  coffer cert sync",
		Args:    argCount(0, 0),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.onPaths(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		done, err := client.SyncCertificates(cmd.Context())
		if err != nil {
			return err
		}
		c.notef("Found work due for %s and %s.", count(done.Signers, "signer"), count(done.Certificates, "certificate"))
		if err := out.print(done); err != nil || len(done.Errors) == 0 {
			return err
		}
		return fmt.Errorf("%s:\n  - %s", count(len(done.Errors), "failure"), strings.Join(done.Errors, "\n  - "))
	})
	return cmd
}

func printCertificate(out *output, cert structs.Certificate) error {
	fields := newFields("").add("Namespace", cert.Namespace).add("Path", cert.Path).add("Signer", cert.Signer).add("Names", cert.Names).add("Usage", cert.Usage)
	return out.print(cert, addRenewalFields(fields, cert.Lifetime, cert.Status))
}
