package sidecar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/coffer/coffer/structs"
)

const (
	maxTemplateSize = 1 << 20
	maxRenderedSize = 16 << 20
)

// A templateFile is a template and the file that it fills.
type templateFile struct {
	source, destination string
	text                string
	parsed              *template.Template
	written             []byte // nil until the first write
}

func loadTemplates(specs []string) ([]*templateFile, error) {
	var (
		templates []*templateFile
		faults    structs.Faults
	)
	for _, spec := range specs {
		t, err := loadTemplate(spec)
		switch {
		case err != nil:
			faults.Addf("--template %s: %w", spec, err)
		case slices.ContainsFunc(templates, func(other *templateFile) bool { return other.destination == t.destination }):
			faults.Addf("--template %s: another template writes to %s", spec, t.destination)
		default:
			templates = append(templates, t)
		}
	}
	return templates, faults.Err()
}

func loadTemplate(spec string) (*templateFile, error) {
	volume := filepath.VolumeName(spec) // whose colon is not the separator
	source, destination, _ := strings.Cut(spec[len(volume):], ":")
	if source == "" || destination == "" {
		return nil, errors.New("write it as SOURCE:DESTINATION")
	}
	source = volume + source
	if sameFile(source, destination) {
		return nil, errors.New("the template would be overwritten")
	}
	text, err := readLimited(source, maxTemplateSize)
	if err != nil {
		return nil, err
	}
	return parseTemplate(source, filepath.Clean(destination), string(text))
}

func parseTemplate(source, destination, text string) (*templateFile, error) {
	parsed, err := template.New(filepath.Base(source)).Option("missingkey=error").Funcs(new(lookups).funcs()).Parse(text)
	return &templateFile{source: source, destination: destination, text: text, parsed: parsed}, err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func readLimited(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over %d MiB", path, limit>>20)
	}
	return data, err
}

func (t *templateFile) holds(text []byte) bool {
	return t.written != nil && bytes.Equal(t.written, text)
}

// render returns the whole output, never nil, or an error.
func (t *templateFile) render(ss *sources, content structs.Content) ([]byte, error) {
	dot, err := decoded(content)
	if err != nil {
		return nil, err
	}
	l := &lookups{reader: ss.readerFor("template " + t.destination), text: t.text}
	out := boundedBuffer{data: []byte{}}
	if err := t.parsed.Funcs(l.funcs()).Execute(&out, dot); err != nil {
		return nil, fmt.Errorf("render %s: %w", t.destination, withoutValues(err))
	}
	l.reader.succeeded()
	return out.data, nil
}

type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxRenderedSize {
		return 0, fmt.Errorf("the result is over %d MiB", maxRenderedSize>>20)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

var (
	// execPlace is the start of a message of text/template. It quotes only the
	// template's own text.
	execPlace = regexp.MustCompile(`(?s)^template: (.*?): executing ".*?" (at <.*?>): `)
	// harmlessReason matches those of its reasons that quote no data.
	harmlessReason = regexp.MustCompile(`^(map has no entry for key|can't evaluate field|wrong number of args|wrong type for value|expected |template ".*" not defined|exceeded maximum template depth)`)
)

// withoutValues rewrites an error of text/template, many of which print the data
// that they stumbled on.
func withoutValues(err error) error {
	failure, ok := errors.AsType[template.ExecError](err)
	if !ok {
		return err
	}
	place, reason := failure.Name, ""
	if match := execPlace.FindStringSubmatch(failure.Error()); match != nil {
		place, reason = match[1]+" "+match[2], failure.Error()[len(match[0]):]
	}
	if own, ok := errors.AsType[funcError](err); ok {
		return fmt.Errorf("%s: %w", place, own.error)
	}
	if !harmlessReason.MatchString(reason) {
		reason = "a value is of the wrong kind"
	}
	return fmt.Errorf("%s: %s", place, strings.Replace(reason, "map has no entry for key", "there is no item or key", 1))
}
