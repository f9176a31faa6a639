// Package scaffold writes a new policy pack, as a Go module of its own.
package scaffold

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/coffer/coffer/structs"
)

const cofferModule = "github.com/coffer/coffer"

// The starter pack is a real package, so that it is built and tested with coffer.
var (
	//go:embed pack/main.go
	mainSource []byte
	//go:embed pack/main_test.go
	testSource []byte
)

// SDK says where a new pack gets package policy from.
type SDK struct {
	// Dir is a checkout of coffer. With one, the pack needs no module that
	// building coffer did not.
	Dir string
	// Version is used otherwise, if it is a release. "go mod tidy" then fetches
	// it, or else the latest.
	Version string
}

// Write creates a pack in dir, which must be absent or empty, and returns its
// name: the last element of dir.
func Write(dir string, sdk SDK) (name string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	name = filepath.Base(dir)
	if err := structs.ValidateName("pack", name); err != nil {
		return "", fmt.Errorf("a pack is named after its directory: %w", err)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	files, err := moduleFiles(name, sdk)
	if err != nil {
		return "", err
	}
	files["main.go"], files["main_test.go"] = mainSource, testSource
	if err := os.MkdirAll(dir, 0o777); err != nil { // source code; the umask decides
		return "", err
	}
	for file, content := range files {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o666); err != nil {
			return "", err
		}
	}
	return name, nil
}

func moduleFiles(name string, sdk SDK) (map[string][]byte, error) {
	files, mod := map[string][]byte{}, new(modfile.File)
	// A bare name, such as "log", could clash with the standard library.
	err := mod.AddModuleStmt("example.com/packs/" + name)
	switch {
	case sdk.Dir != "":
		var useErr error
		files["go.sum"], useErr = useCheckout(mod, sdk.Dir)
		err = errors.Join(err, useErr)
	case semver.Canonical(sdk.Version) == sdk.Version && sdk.Version != "" && !module.IsPseudoVersion(sdk.Version):
		mod.AddNewRequire(cofferModule, sdk.Version, false)
	}
	if err != nil {
		return nil, err
	}
	files["go.mod"], err = mod.Format()
	return files, err
}

// useCheckout gives mod the checkout in dir and all that it requires, and returns
// the sums of those.
func useCheckout(mod *modfile.File, dir string) (sums []byte, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	source, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return nil, fmt.Errorf("%s is not a checkout of coffer: %w", dir, err)
	}
	checkout, err := modfile.ParseLax("go.mod", source, nil)
	if err != nil || checkout.Module == nil || checkout.Module.Mod.Path != cofferModule || checkout.Go == nil {
		return nil, fmt.Errorf("%s is not a checkout of coffer: its go.mod is not that of %s", dir, cofferModule)
	}
	if err := mod.AddGoStmt(checkout.Go.Version); err != nil {
		return nil, err
	}
	requires := []*modfile.Require{{Mod: module.Version{Path: cofferModule, Version: "v0.0.0"}}}
	for _, require := range checkout.Require {
		requires = append(requires, &modfile.Require{Mod: require.Mod, Indirect: true})
	}
	mod.SetRequireSeparateIndirect(requires)
	if err := mod.AddReplace(cofferModule, "", dir, ""); err != nil {
		return nil, err
	}
	mod.Cleanup()
	return os.ReadFile(filepath.Join(dir, "go.sum"))
}
