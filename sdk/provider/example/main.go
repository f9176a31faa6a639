// Example is a provider that keeps a copy of a variable in a JSON file:
//
//	destination "disk" {
//	  provider = "example"
//	  config   = { dir = "/srv/secrets" }
//	}
//	variable "app/db" {
//	  generate "PASSWORD" {}
//	  deliver "disk" { target = { name = "db" } }
//	}
//
// Its lock holds within one process, so it suits a single server. A provider for
// a shared system uses that system's locks or check-and-set instead.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/coffer/coffer/sdk/provider"
)

func main() { provider.Main(&files{}) }

type files struct{ mu sync.Mutex }

// document is a file's content. The mark is in it, so both change at once.
type document struct {
	Mark  provider.Mark     `json:"coffer,omitzero"`
	Items map[string]string `json:"items"`
}

func (*files) Schema() provider.Schema {
	return provider.Schema{
		Config: []provider.Field{{Name: "dir", Required: true}},
		Target: []provider.Field{{Name: "name", Required: true}},
	}
}

func (*files) Locate(config, target provider.Fields) (provider.Location, error) {
	if !filepath.IsAbs(config["dir"]) {
		return provider.Location{}, errors.New("dir must be an absolute path")
	}
	file := target["name"] + ".json"
	if file != filepath.Base(file) {
		return provider.Location{}, errors.New("name must be a plain file name")
	}
	return provider.Location{Server: filepath.Clean(config["dir"]), Key: file}, nil
}

func (f *files) Claim(_ context.Context, r provider.Request) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	doc, err := load(r)
	if errors.Is(err, provider.ErrAbsent) {
		doc.Mark, err = provider.Mark{Owner: r.Owner, Generation: r.Generation}, nil
	} else if err == nil {
		doc.Mark, err = r.Claim(doc.Mark)
	}
	if err != nil {
		return false, err
	}
	if !doc.Mark.Adopted {
		doc.Items = r.Items
	}
	return doc.Mark.Adopted, save(r, doc)
}

func (f *files) Put(_ context.Context, r provider.Request) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	doc, err := loadOwn(r)
	if err != nil {
		return err
	}
	doc.Mark.Generation, doc.Items = r.Generation, r.Items
	return save(r, doc)
}

func (*files) Verify(_ context.Context, r provider.Request) error {
	doc, err := loadOwn(r)
	if err == nil && !maps.Equal(doc.Items, r.Items) {
		return fmt.Errorf("%w: the file holds other items", provider.ErrMismatch)
	}
	return err
}

func (f *files) Remove(_ context.Context, r provider.Request) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch doc, err := loadOwn(r); {
	case errors.Is(err, provider.ErrAbsent):
		return nil
	case err != nil:
		return err
	case doc.Mark.Adopted:
		return save(r, document{Items: doc.Items})
	}
	return os.Remove(path(r))
}

func path(r provider.Request) string { return filepath.Join(r.Config["dir"], r.Target["name"]+".json") }

func load(r provider.Request) (doc document, err error) {
	// A missing directory, perhaps an unmounted disk, does not prove a file absent.
	if _, err := os.Stat(r.Config["dir"]); err != nil {
		return doc, fmt.Errorf("%w: %w", provider.ErrUnavailable, err)
	}
	data, err := os.ReadFile(path(r))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return doc, provider.ErrAbsent
	case err != nil:
		return doc, fmt.Errorf("%w: %w", provider.ErrUnavailable, err)
	case json.Unmarshal(data, &doc) != nil:
		return doc, fmt.Errorf("%w: the file has another format", provider.ErrTaken)
	}
	return doc, nil
}

func loadOwn(r provider.Request) (document, error) {
	doc, err := load(r)
	if err != nil {
		return doc, err
	}
	return doc, r.Check(doc.Mark)
}

func save(r provider.Request, doc document) error {
	file, err := os.CreateTemp(r.Config["dir"], ".coffer-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // gone already, unless a step failed
	if err := errors.Join(json.NewEncoder(file).Encode(doc), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path(r))
}
