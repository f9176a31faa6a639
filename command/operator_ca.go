package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/internal/apica"
)

func (c *cli) caCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Print the CA that clients of --tls-auto must trust",
		Long: `Print the certificate of the CA behind "coffer server --tls-auto". It is the same
on every server. Run this on one of them: it reads the data directory, and needs
no token, seal key or running server.

With --replace it has a running cluster make a new CA instead, and prints that.
The servers switch at once, and no client connects until it has the new one. Do
this if the seal key and a copy of the data may have leaked. It needs a
management token.`,
		Example: `  coffer operator ca --data-dir /var/lib/coffer > coffer-ca.pem
  coffer operator ca --replace > new-ca.pem`,
		Args: argCount(0, 0),
	}
	settings, flags := newServerSettings(), cmd.Flags()
	flags.AddFlag(settings.flags.Lookup("config"))
	flags.AddFlag(settings.flags.Lookup("data-dir"))
	replace := flags.Bool("replace", false, "make a new CA, which every client then needs")
	yes := flags.BoolP("yes", "y", false, "do not ask before --replace")
	cmd.MarkFlagsMutuallyExclusive("replace", "config")
	cmd.MarkFlagsMutuallyExclusive("replace", "data-dir")
	out := c.addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var certificate []byte
		if *replace {
			certificate, err = c.replaceCA(cmd, *yes)
		} else {
			certificate, err = c.localCA(settings)
		}
		if err != nil {
			return err
		}
		return printPEM(out, certificate)
	}
	return cmd
}

func (c *cli) localCA(settings *serverSettings) ([]byte, error) {
	if settings.file != "" {
		if err := settings.applyFile(); err != nil {
			return nil, err
		}
	}
	dataDir := settings.DataDir
	if dataDir == "" {
		stateDir, err := c.stateDir()
		if err != nil {
			return nil, err
		}
		dataDir = filepath.Join(stateDir, "data")
	}
	certificate, err := os.ReadFile(apica.Path(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, withHint(fmt.Errorf("there is no CA in %s", dataDir),
			"Give the --data-dir of a server that has run with --tls-auto. A new cluster makes its CA once it has a leader.")
	}
	return certificate, err
}

func (c *cli) replaceCA(cmd *cobra.Command, yes bool) ([]byte, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	if err := c.confirm(cmd.Context(), yes, "Replace the API's CA, and lock out every client until it has the new one?"); err != nil {
		return nil, err
	}
	return client.ReplaceAPIAuthority(cmd.Context())
}

func printPEM(out *output, text []byte) error {
	return out.print(struct{ PEM string }{string(text)}, newText("", string(text)))
}
