package command

import (
	"context"
	"fmt"

	"github.com/coffer/coffer/command/internal/itemfile"
)

// readText is [cli.readInput] for text as editors save it: UTF-8, or UTF-16
// with a byte order mark.
func (c *cli) readText(ctx context.Context, name string, limit int64) (string, error) {
	data, err := c.readInput(ctx, name, limit)
	if err != nil {
		return "", err
	}
	text, err := itemfile.DecodeText(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", inputName(name), err)
	}
	return text, nil
}
